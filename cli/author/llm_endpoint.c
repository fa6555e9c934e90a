#include "cli/author/llm_endpoint.h"

#include <stdlib.h>

#include "rules/guard.h"
#include "rules/parse/values.h"
#include "rules/sample.h"

/* Local servers take any word for a key, and to mask a word would garble the model's answer. */
enum { MIN_MASKED_BYTES = 12 };

static const struct {
    const char *path_end, *provider, *variable;
} apis[] = {
    [KM_LLM_ANTHROPIC] = {"/messages", "api.anthropic.com", "ANTHROPIC_API_KEY"},
    [KM_LLM_OPENAI] = {"/chat/completions", "api.openai.com", "OPENAI_API_KEY"},
};

static KM_RESULT tell_api(km_slice path, km_llm_api *out, km_error *err) {
    if (km_slice_ends(path, KM_SLICE("/")))
        path.len--;
    for (*out = 0; *out < KM_COUNT(apis); ++*out)
        if (km_slice_ends(path, km_slice_of(apis[*out].path_end)))
            return KM_OK;
    return km_fail(err, KM_E_USAGE,
                   "its path tells the API, so give all of it: it ends in /messages for Anthropic's, as in "
                   "/v1/messages, or in /chat/completions for OpenAI's");
}

static bool has_scheme(km_slice url, km_slice scheme) {
    return km_slice_eq_nocase(km_slice_take(url, scheme.len), scheme);
}

static KM_RESULT parse_url(km_slice url, km_llm_endpoint *out, km_error *err) {
    if (!has_scheme(url, KM_SLICE("https://")) && !has_scheme(url, KM_SLICE("http://")))
        return km_fail(err, KM_E_USAGE, "the URL must start with https:// or http://");
    if (!km_is_ascii(url))
        return km_fail(err, KM_E_USAGE, "the URL has a character outside ASCII");
    km_slice sent = km_slice_cut(&url, '#');
    km_sample_request request;
    KM_TRY(km_sample_parse(KM_SLICE("POST"), sent, &request, err));
    if (km_host_is_metadata(&request.host))
        return km_fail(err, KM_E_METADATA, "%s is a cloud metadata service", request.host.text);
    KM_TRY(tell_api(request.path, &out->api, err));
    out->origin = (km_origin){request.host, request.port, request.is_tls, KM_VERSION_ANY};
    out->target = km_slice_skip(sent, (size_t)(request.path.ptr - sent.ptr));
    return KM_OK;
}

KM_RESULT km_llm_endpoint_parse(const char *url, const char *key_variable, km_llm_endpoint *out,
                                km_error *err) {
    *out = (km_llm_endpoint){.key_variable = key_variable, .mask = km_mask_new()};
    if (km_failed(parse_url(km_slice_of(url), out, err))) {
        km_error_prefix(err, "--llm");
        return (km_status){err->code};
    }
    if (key_variable == NULL && strcmp(out->origin.host.text, apis[out->api].provider) == 0)
        out->key_variable = apis[out->api].variable;
    return KM_OK;
}

KM_RESULT km_llm_endpoint_load_key(km_llm_endpoint *endpoint, km_error *err) {
    const char *name = endpoint->key_variable;
    if (name == NULL)
        return KM_OK;
    const char *value = getenv(name);
    if (value == NULL && strcmp(name, apis[endpoint->api].variable) == 0)
        return km_fail(err, KM_E_USAGE, "the variable %s is not set (or not exported)", name);
    if (value == NULL) /* not quoted, as it may be the key itself */
        return km_fail(err, KM_E_USAGE,
                       "--llm-key takes the name of a variable, and none of that name is set (or exported)");
    if (km_failed(km_secret_new(km_slice_of(value), &endpoint->key, err)))
        return km_fail(err, KM_E_USAGE, "the variable %s is no use: %s", name, err->reason);
    if (km_secret_describe(endpoint->key).len >= MIN_MASKED_BYTES)
        km_secret_mask(endpoint->key, name, endpoint->mask);
    return KM_OK;
}

void km_llm_endpoint_drop(km_llm_endpoint *endpoint) {
    km_secret_free(endpoint->key);
    km_mask_free(endpoint->mask);
    *endpoint = (km_llm_endpoint){0};
}

static bool is_loopback(const km_address *address) {
    return km_address_is_v4(address) ? km_address_to_v4(address) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET
                                     : memcmp(address->bytes, &in6addr_loopback, sizeof address->bytes) == 0;
}

bool km_llm_endpoint_is_local(const km_llm_endpoint *endpoint) {
    const km_host *host = &endpoint->origin.host;
    return host->is_literal ? is_loopback(&host->address) : strcmp(host->text, "localhost") == 0;
}

KM_RESULT km_llm_endpoint_guard(const km_llm_endpoint *endpoint, const km_addresses *addresses,
                                bool is_by_proxy, km_error *err) {
    const char *host = endpoint->origin.host.text;
    bool stays_here = !is_by_proxy;
    for (size_t i = 0; i < addresses->count; i++) {
        if (km_address_is_metadata(&addresses->items[i]))
            return km_fail(err, KM_E_METADATA, "%s leads to a cloud metadata service", host);
        stays_here = stays_here && is_loopback(&addresses->items[i]);
    }
    if (endpoint->key_variable != NULL && !endpoint->origin.is_tls && !stays_here)
        return km_fail(err, KM_E_SECRET_PLAINTEXT,
                       "a key goes over plain HTTP only to this machine's loopback; use https:// for %s",
                       host);
    return KM_OK;
}
