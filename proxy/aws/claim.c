#include "proxy/aws/claim.h"

#include <ctype.h>

enum { MAX_SCOPE_PART_BYTES = 63 };

#define DATE_HEADER KM_SLICE("x-amz-date")
#define malformed(err, what) km_fail(err, KM_E_BAD_REQUEST, "the AWS signature is malformed: " what)

/* The value of NAME=VALUE in a list with commas or blanks between. */
static km_slice find_part(km_slice list, km_slice name_and_sign) {
    while (list.len > 0) {
        km_slice words = km_slice_cut(&list, ',');
        for (km_slice word = km_slice_word(&words); word.len > 0; word = km_slice_word(&words))
            if (km_slice_starts(word, name_and_sign))
                return km_slice_skip(word, name_and_sign.len);
    }
    return (km_slice){0};
}

km_slice km_claim_key_id(km_slice authorization) {
    km_slice scheme = km_slice_word(&authorization);
    if (km_slice_eq(scheme, KM_SLICE("AWS"))) /* version 2 */
        return km_slice_trim(km_slice_cut(&authorization, ':'));
    if (!km_slice_starts(scheme, KM_SLICE("AWS4-")))
        return (km_slice){0};
    km_slice credential = find_part(authorization, KM_SLICE("Credential="));
    return km_slice_cut(&credential, '/');
}

static KM_RESULT check_scheme(km_slice scheme, km_error *err) {
    if (km_slice_eq(scheme, KM_SLICE(KM_SIGV4_ALGORITHM)))
        return KM_OK;
    if (km_slice_eq(scheme, KM_SLICE("AWS")))
        return km_fail(err, KM_E_BAD_REQUEST, "AWS signature version 2 is not supported; sign with SigV4");
    return km_fail(err, KM_E_BAD_REQUEST,
                   "of AWS's signatures only " KM_SIGV4_ALGORITHM " is supported, not SigV4a; use the "
                   "endpoint of one region");
}

static bool is_scope_part(km_slice text) {
    for (size_t i = 0; i < text.len; i++)
        if (!isalnum((uint8_t)text.ptr[i]) && text.ptr[i] != '-' && text.ptr[i] != '_')
            return false;
    return text.len <= MAX_SCOPE_PART_BYTES;
}

static KM_RESULT read_credential(km_slice text, km_claim *out, km_error *err) {
    km_sigv4_scope *scope = &out->scope;
    out->key_id = km_slice_cut(&text, '/');
    scope->text = text;
    scope->day = km_slice_cut(&text, '/');
    scope->region = km_slice_cut(&text, '/');
    scope->service = km_slice_cut(&text, '/');
    if (!is_scope_part(scope->region) || !is_scope_part(scope->service) || scope->service.len == 0 ||
        !km_slice_eq(text, KM_SLICE("aws4_request")))
        return malformed(err, "its Credential is not KEY/DAY/REGION/SERVICE/aws4_request");
    return KM_OK;
}

/* False if it is repeated. The value of one that is missing is empty. */
static bool find_only(km_fields fields, km_slice name, km_slice *value) {
    size_t count = 0;
    *value = (km_slice){0};
    for (size_t i = 0; i < fields.count; i++)
        if (km_field_is(&fields.items[i], name) && count++ == 0)
            *value = fields.items[i].value;
    return count <= 1;
}

static bool parse_time(km_slice text, time_t *out) {
    static const char format[] = "%Y%m%dT%H%M%SZ";
    char given[sizeof "20260101T000000Z"] = {0};
    char written[sizeof given];
    struct tm parts = {0};
    if (text.len != sizeof given - 1)
        return false;
    memcpy(given, text.ptr, text.len);
    if (strptime(given, format, &parts) == NULL)
        return false;
    *out = timegm(&parts);
    return strftime(written, sizeof written, format, &parts) > 0 && strcmp(given, written) == 0;
}

static KM_RESULT read_time(km_fields fields, km_claim *out, km_error *err) {
    if (!find_only(fields, DATE_HEADER, &out->time) || !parse_time(out->time, &out->seconds))
        return malformed(err, "it needs one X-Amz-Date, such as 20260101T093000Z");
    km_slice rest = out->time;
    if (!km_slice_eq(km_slice_cut(&rest, 'T'), out->scope.day))
        return malformed(err, "its Credential is for another day than its X-Amz-Date");
    return KM_OK;
}

int km_claim_compare_names(km_slice a, km_slice b) {
    int order = a.len > 0 && b.len > 0 ? memcmp(a.ptr, b.ptr, KM_MIN(a.len, b.len)) : 0;
    return order != 0 ? order : (a.len > b.len) - (a.len < b.len);
}

static bool is_sorted_list(km_slice names) {
    for (size_t i = 0; i < names.len; i++)
        if (km_ascii_lower(names.ptr[i]) != names.ptr[i])
            return false;
    km_slice last = {0};
    for (size_t count = 0; names.len > 0; count++) {
        km_slice name = km_slice_cut(&names, ';');
        if (count == KM_HEAD_MAX_FIELDS || km_claim_compare_names(last, name) >= 0)
            return false;
        last = name;
    }
    return true;
}

static bool lists(km_slice names, km_slice name) {
    while (names.len > 0)
        if (km_slice_eq_nocase(km_slice_cut(&names, ';'), name))
            return true;
    return false;
}

/* The token is replaced anyway, and the payload's hash is covered whether listed or not. */
static bool must_be_signed(const km_field *field) {
    static const km_slice exempt[] = {KM_SLICE_INIT("x-amz-security-token"),
                                      KM_SLICE_INIT("x-amz-content-sha256"),
                                      KM_SLICE_INIT("x-amz-user-agent")};
    return km_slice_eq_nocase(km_slice_take(field->name, strlen("x-amz-")), KM_SLICE("x-amz-")) &&
           !km_field_is_among(field, exempt, KM_COUNT(exempt));
}

static KM_RESULT check_headers(km_fields fields, km_slice names, km_error *err) {
    if (!is_sorted_list(names) || lists(names, KM_SLICE("authorization")))
        return malformed(err, "its SignedHeaders are not other headers' names, in lower case and in order");
    bool is_covered = lists(names, KM_SLICE("host"));
    for (size_t i = 0; i < fields.count && is_covered; i++)
        is_covered = !must_be_signed(&fields.items[i]) || lists(names, fields.items[i].name);
    return is_covered ? KM_OK : malformed(err, "it must cover Host and every X-Amz- header");
}

static bool is_event_stream(km_fields fields, km_slice payload) {
    const km_field *type = km_fields_find(fields, KM_SLICE("content-type"));
    return km_slice_ends(payload, KM_SLICE("-EVENTS")) ||
           (payload.len == 0 && type != NULL &&
            km_slice_starts(type->value, KM_SLICE("application/vnd.amazon.eventstream")));
}

static KM_RESULT read_payload(km_fields fields, km_claim *out, km_error *err) {
    static const struct {
        const char *word;
        km_payload_kind kind;
    } words[] = {
        {"", KM_PAYLOAD_TO_HASH},
        {"UNSIGNED-PAYLOAD", KM_PAYLOAD_DECLARED},
        {"STREAMING-UNSIGNED-PAYLOAD-TRAILER", KM_PAYLOAD_DECLARED},
        {"STREAMING-" KM_SIGV4_ALGORITHM "-PAYLOAD", KM_PAYLOAD_CHUNKS},
        {"STREAMING-" KM_SIGV4_ALGORITHM "-PAYLOAD-TRAILER", KM_PAYLOAD_CHUNKS_AND_TRAILER},
    };
    if (!find_only(fields, KM_AWS_PAYLOAD_HEADER, &out->payload))
        return malformed(err, "its X-Amz-Content-Sha256 is repeated");
    if (is_event_stream(fields, out->payload))
        return km_fail(err, KM_E_BAD_REQUEST, "a request that streams signed AWS events is not supported");
    out->payload_kind = KM_PAYLOAD_DECLARED;
    for (size_t i = 0; i < KM_COUNT(words); i++)
        if (km_slice_eq(out->payload, km_slice_of(words[i].word))) {
            out->payload_kind = words[i].kind;
            return KM_OK;
        }
    return km_sigv4_is_digest(out->payload)
               ? KM_OK
               : malformed(err, "its X-Amz-Content-Sha256 is neither a hash nor a known kind of payload");
}

KM_RESULT km_claim_read(const km_head *request, km_claim *out, km_error *err) {
    km_slice parts;
    if (!find_only(request->fields, KM_SLICE("authorization"), &parts))
        return malformed(err, "its Authorization is repeated");
    KM_TRY(check_scheme(km_slice_word(&parts), err));
    KM_TRY(read_credential(find_part(parts, KM_SLICE("Credential=")), out, err));
    out->headers = find_part(parts, KM_SLICE("SignedHeaders="));
    out->signature = find_part(parts, KM_SLICE("Signature="));
    if (!km_sigv4_is_digest(out->signature))
        return malformed(err, "its Signature is not 64 hex digits");
    KM_TRY(read_time(request->fields, out, err));
    KM_TRY(check_headers(request->fields, out->headers, err));
    return read_payload(request->fields, out, err);
}
