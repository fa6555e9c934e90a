#include "proxy/tokens/grant.h"

#include "base/control/message.h"
#include "proxy/secrets/base64.h"
#include "proxy/secrets/percent.h"

enum { ASSUMED_LIFETIME_S = 5 * 60, MAX_LIFETIME_S = 24 * 60 * 60 };

static const char *const error_codes[] = {
    "invalid_request",         "invalid_client", "invalid_grant",  "unauthorized_client",
    "unsupported_grant_type",  "invalid_scope",  "invalid_target", "access_denied",
    "temporarily_unavailable", "server_error",   "slow_down",
};

static void add_encoded_secret(const km_secret *secret, km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer plain = {0};
    km_secret_emit(secret, &plain);
    km_percent_encode(km_buffer_slice(&plain), "", out);
}

static void add_parameter(const char *name, const char *value, km_buffer *body) {
    km_buffer_format(body, "&%s=", name);
    km_percent_encode(km_slice_of(value), "", body);
}

static void add_basic(const char *client_id, const km_secret *client_secret, km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer pair = {.is_sensitive = true};
    km_percent_encode(km_slice_of(client_id), "", &pair);
    km_buffer_add_byte(&pair, ':');
    add_encoded_secret(client_secret, &pair);
    km_buffer_add_text(out, "Basic ");
    km_base64_encode(km_buffer_slice(&pair), out);
}

void km_grant_request_write(const km_secret_spec *spec, const km_secret *client_secret,
                            const km_secret *refresh_token, km_grant_request *out) {
    *out = (km_grant_request){.authorization.is_sensitive = true, .body.is_sensitive = true};
    km_buffer *body = &out->body;
    if (refresh_token == NULL) {
        km_buffer_add_text(body, "grant_type=client_credentials");
    } else {
        km_buffer_add_text(body, "grant_type=refresh_token&refresh_token=");
        add_encoded_secret(refresh_token, body);
    }
    if (spec->scope != NULL)
        add_parameter("scope", spec->scope, body);
    if (client_secret != NULL && !spec->sends_client_in_body) {
        add_basic(spec->client_id, client_secret, &out->authorization);
        return;
    }
    add_parameter("client_id", spec->client_id, body);
    if (client_secret != NULL) {
        km_buffer_add_text(body, "&client_secret=");
        add_encoded_secret(client_secret, body);
    }
}

void km_grant_request_drop(km_grant_request *request) {
    km_buffer_drop(&request->authorization);
    km_buffer_drop(&request->body);
}

static km_slice text_of(const json_t *answer, const char *name) {
    const json_t *value = json_object_get(answer, name);
    return (km_slice){json_string_value(value), json_string_length(value)};
}

/* Some servers send the number as text, and some send none, or 0 for "never". */
static uint64_t lifetime_s(const json_t *answer) {
    uint64_t digits = 0;
    double seconds = km_slice_number(text_of(answer, "expires_in"), UINT64_MAX, &digits)
                         ? (double)digits
                         : json_number_value(json_object_get(answer, "expires_in"));
    return seconds < 1 ? ASSUMED_LIFETIME_S : (uint64_t)KM_MIN(seconds, (double)MAX_LIFETIME_S);
}

static KM_RESULT fail_with_code(unsigned status, const json_t *answer, km_error *err) {
    for (size_t i = 0; i < KM_COUNT(error_codes); i++)
        if (km_slice_eq(text_of(answer, "error"), km_slice_of(error_codes[i])))
            return km_fail(err, KM_E_SECRET_UNAVAILABLE, "the token endpoint answered %u, %s", status,
                           error_codes[i]);
    const char *more = status / 100 == 3   ? ", and no redirect is followed"
                       : status / 100 != 2 ? ""
                       : answer == NULL    ? ", but not in JSON"
                                           : ", but with no access_token";
    return km_fail(err, KM_E_SECRET_UNAVAILABLE, "the token endpoint answered %u%s", status, more);
}

static KM_RESULT read_token(const json_t *answer, const char *name, km_secret **out, km_error *err) {
    km_slice text = text_of(answer, name);
    if (text.len == 0 || !km_failed(km_secret_new(text, out, err)))
        return KM_OK;
    km_error_prefix(err, "the token endpoint's %s is no use", name);
    return (km_status){err->code};
}

KM_RESULT km_grant_read(unsigned status, km_slice body, km_grant *out, km_error *err) {
    *out = (km_grant){0};
    KM_AUTO(km_json_drop)
    json_t *answer = body.len > 0 ? json_loadb(body.ptr, body.len, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
    if (status / 100 == 2) {
        KM_TRY(read_token(answer, "refresh_token", &out->refresh_token, err));
        KM_TRY(read_token(answer, "access_token", &out->access_token, err));
    }
    out->lifetime_ms = 1000 * lifetime_s(answer);
    return out->access_token != NULL ? KM_OK : fail_with_code(status, answer, err);
}

void km_grant_drop(km_grant *grant) {
    km_secret_free(grant->access_token);
    km_secret_free(grant->refresh_token);
    *grant = (km_grant){0};
}
