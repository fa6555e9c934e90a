#include "proxy/secrets/credential.h"

#include "proxy/secrets/base64.h"
#include "proxy/secrets/percent.h"

void km_credential_read(km_slice value, km_credential *out) {
    km_slice rest = value;
    km_slice first_word = km_slice_word(&rest);
    out->token = rest.len > 0 ? km_slice_trim(rest) : first_word;
    out->scheme = km_slice_take(value, value.len - out->token.len);
    if (!km_slice_eq_nocase(first_word, KM_SLICE("basic")) || !km_base64_decode(out->token, &out->decoded))
        return;
    out->password = km_buffer_slice(&out->decoded);
    out->is_pair = km_slice_has(out->password, ':');
    out->user = km_slice_cut(&out->password, ':');
}

void km_credential_drop(km_credential *credential) {
    km_buffer_drop(&credential->decoded);
}

bool km_is_credential_header(km_slice name, km_name_eq_fn *eq) {
    static const km_slice usual[] = {
        KM_SLICE_INIT("authorization"),  KM_SLICE_INIT("x-api-key"),     KM_SLICE_INIT("api-key"),
        KM_SLICE_INIT("x-goog-api-key"), KM_SLICE_INIT("private-token"),
    };
    for (size_t i = 0; i < KM_COUNT(usual); i++)
        if (name.len == usual[i].len && eq(name, usual[i]))
            return true;
    return false;
}

bool km_name_is_listed(km_slice name, const km_strings *list, km_name_eq_fn *eq) {
    for (size_t i = 0; i < list->count; i++)
        if (eq(name, km_slice_of(list->items[i])))
            return true;
    return false;
}

bool km_parameter_next(km_slice *query, char separator, km_parameter *parameter) {
    if (query->len == 0)
        return false;
    km_slice value = parameter->text = km_slice_cut(query, separator);
    km_buffer_clear(&parameter->decoded);
    km_percent_decode(km_slice_cut(&value, '='), ' ', &parameter->decoded);
    size_t name_len = km_buffer_len(&parameter->decoded);
    km_percent_decode(value, ' ', &parameter->decoded);
    parameter->name = km_slice_take(km_buffer_slice(&parameter->decoded), name_len);
    parameter->value = km_slice_skip(km_buffer_slice(&parameter->decoded), name_len);
    return true;
}

void km_parameter_drop(km_parameter *parameter) {
    km_buffer_drop(&parameter->decoded);
}

km_slice km_parameter_aws_key_id(const km_parameter *parameter) {
    km_slice value = parameter->value;
    bool names_key = km_slice_eq_nocase(parameter->name, KM_SLICE("X-Amz-Credential")) ||
                     km_slice_eq_nocase(parameter->name, KM_SLICE("AWSAccessKeyId"));
    return names_key ? km_slice_cut(&value, '/') : (km_slice){0};
}
