/* Tokens: no field of a stranger's opens one; whatever decodes encodes the same, survives sealing, and gives
 * fakes. */
#include "base/memory.h"
#include "proxy/gateway/token.h"
#include "tests/fuzz/fuzz.h"

static const km_token_keys *keys(void) {
    static km_token_keys *made;
    if (made != NULL)
        return made;
    KM_AUTO(km_issuer_drop) km_issuer issuer = {0};
    km_error err;
    REQUIRE(!km_failed(km_issuer_make("fuzz", km_ca_validity_from(0), &issuer, &err)));
    REQUIRE(!km_failed(km_token_keys_new(&(km_lasting_ca){.key = issuer.keys.private_key}, &made, &err)));
    return made;
}

static void check_field(km_slice input) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_AUTO(km_token_drop) km_token token = {0};
    km_error err;
    REQUIRE(km_failed(km_token_find(input, &text, &err)) ||
            km_failed(km_token_open(keys(), km_buffer_slice(&text), &token, &err)));
    REQUIRE(km_code_http_status(err.code) == 407);
}

static void check_sealed(const km_token *token, km_slice bytes) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_AUTO(km_buffer_drop) km_buffer again = {0};
    KM_AUTO(km_token_drop) km_token opened = {0};
    km_error err;
    if (km_failed(km_token_seal(keys(), token, &text, &err)))
        return;
    REQUIRE(!km_failed(km_token_open(keys(), km_buffer_slice(&text), &opened, &err)));
    km_token_encode(&opened, &again);
    REQUIRE(km_slice_eq(km_buffer_slice(&again), bytes));
}

static void check(km_slice input) {
    check_field(input);
    KM_AUTO(km_token_drop) km_token token = {0};
    if (!km_token_decode(input, &token))
        return;
    check_sealed(&token, input);
    free(km_token_expiry_text(&token));
    km_secret_shape shape;
    km_prefix room;
    if (km_shapes_find(km_buffer_slice(&token.shapes), "KEY", &shape, &room)) {
        KM_AUTO(km_free_drop) char *fake = km_fake_make(&(km_seed){0}, "KEY", shape);
        REQUIRE(strlen(fake) >= shape.len);
    }
}

FUZZ(check)
