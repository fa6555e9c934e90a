#include "proxy/tokens/expiry.h"

#include "proxy/keeper/json_text.h"
#include "proxy/secrets/base64.h"

/* As seconds this is after the year 5000, and as milliseconds it is in 1973. */
#define FIRST_IN_MILLISECONDS UINT64_C(100000000000)

static uint64_t read_time(km_slice text) {
    uint64_t number = 0;
    bool has_exponent = km_slice_has(text, 'e') || km_slice_has(text, 'E');
    if (has_exponent || !km_slice_number(km_slice_cut(&text, '.'), UINT64_MAX, &number))
        return 0;
    return number >= FIRST_IN_MILLISECONDS ? number / 1000 : number;
}

static bool decode_claims(km_slice token, km_buffer *out) {
    km_slice_cut(&token, '.');
    km_slice claims = km_slice_cut(&token, '.');
    KM_AUTO(km_buffer_drop) km_buffer standard = {.is_sensitive = true};
    for (size_t i = 0; i < claims.len; i++)
        km_buffer_add_byte(&standard, (char)(claims.ptr[i] == '-'   ? '+'
                                             : claims.ptr[i] == '_' ? '/'
                                                                    : claims.ptr[i]));
    return km_base64_decode(km_buffer_slice(&standard), out);
}

uint64_t km_expiry_of_token(const km_secret *token) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_AUTO(km_buffer_drop) km_buffer claims = {.is_sensitive = true};
    km_secret_emit(token, &text);
    km_error err;
    if (!km_secret_describe(token).is_jwt || !decode_claims(km_buffer_slice(&text), &claims) ||
        km_failed(km_json_text_check(km_buffer_slice(&claims), &err)))
        return 0;
    return read_time(km_json_text_find(km_buffer_slice(&claims), KM_SLICE("/exp")));
}

uint64_t km_expiry_of_field(const km_secret *field) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_secret_emit(field, &text);
    return read_time(km_buffer_slice(&text));
}
