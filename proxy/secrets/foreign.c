/* Swapping reads a request strictly. This reads it as the laxest server would. */
#include "proxy/secrets/foreign.h"

#include <ctype.h>

#include "proxy/aws/claim.h"
#include "proxy/aws/endpoint.h"
#include "proxy/secrets/credential.h"

/* Beside a fake, anything longer may be a key, and the server may go by that. */
enum { MAX_NAME_BYTES = 19, MAX_FILLER_BYTES = sizeof "x-oauth-basic" - 1 };

typedef struct {
    const km_keyring *keyring;
    const km_secret_spec *secret;
    const km_host *host;
} guard;

/* Frameworks fold case, read '_' for '-' or '.', take key[] and [key] for key, and end a name at a NUL. */
static bool is_alike(km_slice given, km_slice listed) {
    while (given.len > listed.len && (given.ptr[0] == '[' || given.ptr[0] == ']'))
        given = km_slice_skip(given, 1);
    if (given.len < listed.len ||
        (given.len > listed.len && !km_slice_has(KM_SLICE("[]\0"), given.ptr[listed.len])))
        return false;
    for (size_t i = 0; i < listed.len; i++)
        if (km_ascii_lower(given.ptr[i]) != km_ascii_lower(listed.ptr[i]) &&
            (isalnum((uint8_t)given.ptr[i]) || isalnum((uint8_t)listed.ptr[i])))
            return false;
    return true;
}

static bool is_fake(const guard *on, km_slice text) {
    return km_keyring_find_fake(on->keyring, text) != NULL;
}

static bool is_plain_word(km_slice text, size_t max_len) {
    return text.len <= max_len && km_secret_known_prefix(km_slice_trim(text))[0] == '\0';
}

static bool is_email_address(km_slice text) {
    km_slice domain = text;
    km_slice_cut(&domain, '@');
    km_host host;
    return km_slice_has(domain, '.') && km_host_parse(domain, &host) &&
           km_secret_known_prefix(text)[0] == '\0';
}

static bool is_own_pair(const guard *on, km_slice user, km_slice password) {
    if (is_fake(on, password))
        return is_fake(on, user) || is_plain_word(user, MAX_NAME_BYTES) || is_email_address(user);
    if (is_fake(on, user))
        return is_plain_word(password, MAX_FILLER_BYTES);
    return user.len == 0 && password.len == 0;
}

/* A client that has no key may still send the word that would precede it. */
static bool is_blank(km_slice value) {
    return value.len == 0 || km_slice_eq_nocase(value, KM_SLICE("bearer")) ||
           km_slice_eq_nocase(value, KM_SLICE("token")) || km_slice_eq_nocase(value, KM_SLICE("basic"));
}

static bool is_aws_fake(const guard *on, km_slice key_id) {
    const km_key *key = km_keyring_find_fake(on->keyring, key_id);
    return key != NULL && key->spec->type == KM_SECRET_AWS;
}

/* NULL if there is nothing foreign in it. Of an AWS signature nothing goes on, but only in Authorization. */
static const char *flaw_of_header(const guard *on, const km_field *field) {
    km_slice value = field->value;
    KM_AUTO(km_credential_drop) km_credential parsed = {0};
    km_credential_read(value, &parsed);
    if (is_blank(value) ||
        (km_field_is(field, KM_SLICE("authorization")) && is_aws_fake(on, km_claim_key_id(value))))
        return NULL;
    if (is_fake(on, parsed.token))
        return is_plain_word(km_slice_trim(parsed.scheme), MAX_NAME_BYTES)
                   ? NULL
                   : "has another key before the fake";
    if (parsed.is_pair && is_own_pair(on, parsed.user, parsed.password))
        return NULL;
    if (parsed.is_pair && (is_fake(on, parsed.user) || is_fake(on, parsed.password)))
        return "has a user name or password beside the fake that could be another key";
    if (km_claim_key_id(value).len > 0 && on->secret->type != KM_SECRET_AWS)
        return "has an AWS signature, which only a secret of `type: aws` can make";
    return "has a credential that the sandbox was not given";
}

static KM_RESULT refuse(const guard *on, const char *place, km_slice name, const char *flaw, km_error *err) {
    return km_fail(err, KM_E_FOREIGN_CREDENTIAL,
                   "the %s%.*s %s; %s takes no other unless secret %s has `foreign: allow`", place,
                   KM_SLICE_ARGS(km_slice_take(name, 64)), flaw, on->host->text, on->secret->name);
}

/* Some of AWS's older services also take a signature in a header of their own. */
static bool is_guarded_header(const guard *on, km_slice name) {
    return km_is_credential_header(name, is_alike) ||
           km_name_is_listed(name, &on->secret->headers, is_alike) ||
           (on->secret->type == KM_SECRET_AWS && is_alike(name, KM_SLICE("x-amzn-authorization")));
}

static KM_RESULT check_fields(const guard *on, km_fields fields, km_error *err) {
    for (size_t i = 0; i < fields.count; i++) {
        const km_field *field = &fields.items[i];
        const char *flaw = is_guarded_header(on, field->name) ? flaw_of_header(on, field) : NULL;
        if (flaw != NULL)
            return refuse(on, "header ", field->name, flaw, err);
    }
    return KM_OK;
}

static KM_RESULT check_parameter(const guard *on, const km_parameter *parameter, km_error *err) {
    km_slice key_id = km_parameter_aws_key_id(parameter);
    if (on->secret->type == KM_SECRET_AWS && key_id.len > 0 && !is_aws_fake(on, key_id))
        return refuse(on, "URL", KM_SLICE(""), "is presigned with another access key", err);
    if (km_name_is_listed(km_slice_trim(parameter->name), &on->secret->query, is_alike) &&
        parameter->value.len > 0 && !is_fake(on, parameter->value))
        return refuse(on, "query", KM_SLICE(""), "has a credential that the sandbox was not given", err);
    return KM_OK;
}

/* Some servers also split a query at ';'. */
static KM_RESULT check_query(const guard *on, km_slice target, km_error *err) {
    KM_AUTO(km_parameter_drop) km_parameter whole = {0};
    KM_AUTO(km_parameter_drop) km_parameter part = {0};
    km_slice_cut(&target, '?');
    while (km_parameter_next(&target, '&', &whole)) {
        KM_TRY(check_parameter(on, &whole, err));
        for (km_slice rest = whole.text; km_parameter_next(&rest, ';', &part);)
            KM_TRY(check_parameter(on, &part, err));
    }
    return KM_OK;
}

/* S3 takes an upload as a form, with the credential among its fields, where no filter looks. */
static bool is_upload_form(const km_head *request) {
    static const km_slice form = KM_SLICE_INIT("multipart/");
    if (!km_slice_eq(request->method, KM_SLICE("POST")) || !request->has_body)
        return false;
    for (size_t i = 0; i < request->fields.count; i++)
        if (km_field_is(&request->fields.items[i], KM_SLICE("content-type")) &&
            km_slice_eq_nocase(km_slice_take(request->fields.items[i].value, form.len), form))
            return true;
    return false;
}

static KM_RESULT check_request(const guard *on, const km_head *request, km_error *err) {
    KM_TRY(check_fields(on, request->fields, err));
    if (on->secret->type == KM_SECRET_AWS && is_upload_form(request) && km_endpoint_may_be_s3(on->host))
        return refuse(on, "form", KM_SLICE(""),
                      "may hold a POST policy, which can't be checked (use PutObject)", err);
    bool reads_query = on->secret->type == KM_SECRET_AWS || on->secret->query.count > 0;
    return reads_query ? check_query(on, request->target, err) : KM_OK;
}

/* All such secrets guard a request alike. */
static bool guards_only_usual_places(const km_secret_spec *secret) {
    return secret->type != KM_SECRET_AWS && secret->headers.count == 0 && secret->query.count == 0;
}

/* By the task's secrets, not the keyring: an optional one that is absent still guards its hosts. */
KM_RESULT km_foreign_check(const km_task *task, const km_keyring *keyring, const km_request_facts *facts,
                           const km_head *request, km_error *err) {
    bool are_usual_places_checked = false;
    for (size_t i = 0; i < task->secret_count; i++) {
        const km_secret_spec *secret = task->secrets[i];
        bool is_usual = guards_only_usual_places(secret);
        if ((is_usual && are_usual_places_checked) || !km_secret_bars_foreign(secret, facts))
            continue;
        KM_TRY(check_request(&(guard){keyring, secret, facts->host}, request, err));
        are_usual_places_checked |= is_usual;
    }
    return KM_OK;
}
