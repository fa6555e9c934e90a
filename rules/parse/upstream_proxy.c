/* `upstream.proxy` and the keys that go with it. The URL may hold a password, so no error quotes it. */
#include "base/text.h"
#include "rules/guard.h"
#include "rules/parse/values.h"

enum { HTTP_PORT = 80 };

#define URL_FORM "http://[USER:PASSWORD@]HOST[:PORT]"

static km_secret_spec *begin_auth(km_builder *builder) {
    km_secret_spec *auth = km_begin_login(builder, "upstream.proxy_auth");
    builder->policy->upstream.proxy_auth = auth;
    return auth;
}

static KM_RESULT add_decoded(km_slice text, km_buffer *out, km_error *err) {
    for (size_t i = 0; i < text.len; i++) {
        int byte = (uint8_t)text.ptr[i];
        if (byte == '%') {
            if (text.len - i < 3 || km_hex_value(text.ptr[i + 1]) < 0 || km_hex_value(text.ptr[i + 2]) < 0)
                return km_fail(err, KM_E_POLICY, "write a %% in the proxy's user or password as %%25");
            byte = km_hex_value(text.ptr[i + 1]) * 16 + km_hex_value(text.ptr[i + 2]);
            i += 2;
        }
        if (byte < ' ' || byte == 0x7f)
            return km_fail(err, KM_E_POLICY, "the proxy's user or password holds a control character");
        km_buffer_add_byte(out, (char)byte);
    }
    return KM_OK;
}

static KM_RESULT read_user_info(km_builder *builder, km_slice text, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer decoded = {.is_sensitive = true};
    if (text.len == 0)
        return km_fail(err, KM_E_POLICY, "'upstream.proxy' has an @ with no USER:PASSWORD before it");
    KM_TRY(add_decoded(km_slice_cut(&text, ':'), &decoded, err));
    if (km_slice_has(km_buffer_slice(&decoded), ':'))
        return km_fail(err, KM_E_POLICY, "Basic authentication can't carry a user name with a colon");
    km_buffer_add_byte(&decoded, ':');
    KM_TRY(add_decoded(text, &decoded, err));
    km_secret_spec *auth = begin_auth(builder);
    auth->from.kind = KM_SOURCE_INLINE;
    auth->from.text = km_arena_text(builder->arena, km_buffer_slice(&decoded));
    return KM_OK;
}

static KM_RESULT read_authority(km_builder *builder, km_slice text, km_error *err) {
    km_host *host = &builder->policy->upstream.proxy_host;
    uint16_t port = 0;
    if (!km_authority_parse(text, host, &port))
        return km_fail(err, KM_E_POLICY,
                       "'upstream.proxy' needs a host name in ASCII or an address, and any port must be from "
                       "1 to 65535: " URL_FORM);
    if (km_host_is_metadata(host))
        return km_fail(err, KM_E_POLICY, "%s is a cloud metadata service, which can never be the proxy",
                       host->text);
    builder->policy->upstream.proxy_port = port != 0 ? port : HTTP_PORT;
    builder->policy->upstream.has_proxy = true;
    return KM_OK;
}

KM_RESULT km_read_proxy_url(km_builder *builder, km_slice text, km_error *err) {
    km_slice scheme = KM_SLICE("http://");
    if (!km_slice_eq_nocase(km_slice_take(text, scheme.len), scheme))
        return km_fail(err, KM_E_POLICY,
                       "'upstream.proxy' must start with http://, as keymoat speaks neither SOCKS nor TLS to "
                       "a proxy: " URL_FORM);
    text = km_slice_skip(text, scheme.len);
    if (km_slice_ends(text, KM_SLICE("/")))
        text.len--;
    if (km_slice_has(text, '/') || km_slice_has(text, '?') || km_slice_has(text, '#'))
        return km_fail(err, KM_E_POLICY,
                       "'upstream.proxy' has no path or query, and can't be a PAC file; in a password, write "
                       "/ ? # as %%2F %%3F %%23");
    const char *at = memrchr(text.ptr, '@', text.len);
    if (at == NULL)
        return read_authority(builder, text, err);
    size_t user_info_len = (size_t)(at - text.ptr);
    KM_TRY(read_user_info(builder, km_slice_take(text, user_info_len), err));
    return read_authority(builder, km_slice_skip(text, user_info_len + 1), err);
}

KM_RESULT km_read_proxy_auth(km_builder *builder, km_slice text, km_error *err) {
    if (!builder->policy->upstream.has_proxy)
        return km_fail(err, KM_E_POLICY, "'proxy_auth' needs 'upstream.proxy'");
    if (builder->policy->upstream.proxy_auth != NULL)
        return km_fail(err, KM_E_POLICY,
                       "'upstream.proxy' already has a user; take it out of the URL to use 'proxy_auth'");
    return km_parse_source(builder, text, &begin_auth(builder)->from, err);
}

KM_RESULT km_read_resolve(km_builder *builder, km_slice text, km_error *err) {
    bool is_at_proxy = false;
    KM_TRY(km_parse_choice(builder, text, "local", "proxy", &is_at_proxy, err));
    if (is_at_proxy && !builder->policy->upstream.has_proxy)
        return km_fail(err, KM_E_POLICY, "'resolve: proxy' needs 'upstream.proxy'");
    builder->policy->upstream.resolves_at_proxy = is_at_proxy;
    return KM_OK;
}
