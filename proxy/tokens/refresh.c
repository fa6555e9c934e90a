#include "proxy/tokens/refresh.h"

#include "base/text.h"
#include "proxy/keeper/json_text.h"
#include "proxy/secrets/percent.h"

/* A fake never ends, so the program may as well stop asking. */
enum { FAKE_LIFETIME_S = 365 * 24 * 60 * 60 };

typedef struct {
    km_buffer grant_type, refresh_token, scope;
} parameters;

static void parameters_drop(parameters *asked) {
    km_buffer_drop(&asked->grant_type);
    km_buffer_drop(&asked->refresh_token);
    km_buffer_drop(&asked->scope);
}

static void read_member(km_slice json, const char *pointer, km_buffer *out) {
    km_slice written = km_json_text_find(json, km_slice_of(pointer));
    if (km_slice_starts(written, KM_SLICE("\"")))
        km_json_text_decode(written, out);
}

static void read_form_field(km_slice form, const char *pointer, km_buffer *out) {
    while (form.len > 0) {
        km_slice value = km_slice_cut(&form, '&');
        if (km_slice_eq(km_slice_cut(&value, '='), km_slice_of(pointer + 1))) {
            km_percent_decode(value, ' ', out);
            return;
        }
    }
}

static void read_parameters(km_slice body, parameters *out) {
    km_error err;
    void (*read)(km_slice, const char *, km_buffer *) =
        km_failed(km_json_text_check(body, &err)) ? read_form_field : read_member;
    read(body, "/grant_type", &out->grant_type);
    read(body, "/refresh_token", &out->refresh_token);
    read(body, "/scope", &out->scope);
}

static void add_member(const char *name, km_slice value, km_buffer *out) {
    if (value.len == 0)
        return;
    km_buffer_format(out, ", \"%s\": ", name);
    km_text_add_json(out, value);
}

KM_RESULT km_refresh_answer(const km_run *run, const km_request_facts *request, km_slice body,
                            km_buffer *answer, km_error *err) {
    if (body.len > KM_REFRESH_MAX_BYTES)
        return km_fail(err, KM_E_BODY_TOO_LARGE, "a refresh is over the limit of 64 KiB");
    KM_AUTO(parameters_drop) parameters asked = {0};
    read_parameters(body, &asked);
    km_login_fakes fakes;
    if (!km_slice_eq(km_buffer_slice(&asked.grant_type), KM_SLICE("refresh_token")))
        return km_fail(
            err, KM_E_DENIED_BY_RULE,
            "only a refresh is answered at this token endpoint; a new login must be made on the host");
    if (!km_login_find(run, request, km_buffer_slice(&asked.refresh_token), &fakes))
        return km_fail(err, KM_E_FOREIGN_CREDENTIAL,
                       "the refresh token is not the one that this run was given");
    km_buffer_format(answer, "{\"token_type\": \"Bearer\", \"expires_in\": %d", FAKE_LIFETIME_S);
    add_member("access_token", fakes.access_token, answer);
    add_member("refresh_token", fakes.refresh_token, answer);
    add_member("id_token", fakes.id_token, answer);
    add_member("scope", km_buffer_slice(&asked.scope), answer); /* Claude Code keeps no token without it */
    km_buffer_add_text(answer, "}\n");
    return KM_OK;
}
