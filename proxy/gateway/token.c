/* Seals and opens a token's text. */
#include "proxy/gateway/token.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/memory.h"
#include "base/vault.h"
#include "proxy/secrets/base64.h"

/* Changing any of these three voids every token that is out. */
#define PREFIX KM_SLICE("km1.")
#define SEALING_PURPOSE "keymoat token seal v1"
#define SEEDING_PURPOSE "keymoat token seed v1"

enum { SEAL_CHARACTERS = 43 };

struct km_token_keys {
    unsigned char sealing[KM_DERIVED_KEY_BYTES], seeding[KM_DERIVED_KEY_BYTES];
};

KM_RESULT km_token_keys_new(const km_lasting_ca *ca, km_token_keys **out, km_error *err) {
    km_token_keys *keys = km_vault_alloc(sizeof *keys);
    if (km_failed(km_lasting_ca_derive(ca, SEALING_PURPOSE, keys->sealing, err)) ||
        km_failed(km_lasting_ca_derive(ca, SEEDING_PURPOSE, keys->seeding, err))) {
        km_token_keys_free(keys);
        return (km_status){err->code};
    }
    *out = keys;
    return KM_OK;
}

void km_token_keys_free(km_token_keys *keys) {
    if (keys != NULL)
        km_vault_free(keys, sizeof *keys);
}

static void authenticate(const unsigned char *key, km_slice text, unsigned char *out) {
    km_must(
        HMAC(EVP_sha256(), key, KM_DERIVED_KEY_BYTES, (const unsigned char *)text.ptr, text.len, out, NULL));
}

/* `body` may lie in `out`. */
static void add_seal(const km_token_keys *keys, km_slice body, km_buffer *out) {
    unsigned char seal[SHA256_DIGEST_LENGTH];
    authenticate(keys->sealing, body, seal);
    km_buffer_add_byte(out, '.');
    km_base64url_encode((km_slice){(const char *)seal, sizeof seal}, out);
}

KM_RESULT km_token_seal(const km_token_keys *keys, const km_token *token, km_buffer *out, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer bytes = {0};
    KM_AUTO(km_buffer_drop) km_buffer text = {.is_sensitive = true};
    km_token_encode(token, &bytes);
    km_buffer_add(&text, PREFIX);
    km_base64url_encode(km_buffer_slice(&bytes), &text);
    add_seal(keys, km_buffer_slice(&text), &text);
    if (km_buffer_len(&text) > KM_TOKEN_MAX_BYTES)
        return km_fail(err, KM_E_USAGE, "the task has too many secrets for a token of at most %d characters",
                       KM_TOKEN_MAX_BYTES);
    km_buffer_add(out, km_buffer_slice(&text));
    return KM_OK;
}

/* The seal is compared as text, so no token has a second spelling. */
static bool is_sealed(const km_token_keys *keys, km_slice body, km_slice seal) {
    KM_AUTO(km_buffer_drop) km_buffer expected = {.is_sensitive = true};
    add_seal(keys, body, &expected);
    return seal.len == km_buffer_len(&expected) && CRYPTO_memcmp(seal.ptr, expected.data, seal.len) == 0;
}

static bool decode_base64url(km_slice text, km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer standard = {0};
    for (size_t i = 0; i < text.len; i++)
        km_buffer_add_byte(&standard, (char)(text.ptr[i] == '-'   ? '+'
                                             : text.ptr[i] == '_' ? '/'
                                                                  : text.ptr[i]));
    return km_base64_decode(km_buffer_slice(&standard), out);
}

/* Nothing is decoded until the seal has been checked. */
KM_RESULT km_token_open(const km_token_keys *keys, km_slice text, km_token *out, km_error *err) {
    if (keys == NULL || !km_slice_starts(text, PREFIX) || text.len <= PREFIX.len + 1 + SEAL_CHARACTERS ||
        text.len > KM_TOKEN_MAX_BYTES)
        return km_fail(err, KM_E_TOKEN_INVALID, "the proxy credentials are no token of this keymoat");
    km_slice body = km_slice_take(text, text.len - 1 - SEAL_CHARACTERS);
    KM_AUTO(km_buffer_drop) km_buffer bytes = {0};
    KM_AUTO(km_token_drop) km_token token = {0};
    if (!is_sealed(keys, body, km_slice_skip(text, body.len)) ||
        !decode_base64url(km_slice_skip(body, PREFIX.len), &bytes) ||
        !km_token_decode(km_buffer_slice(&bytes), &token))
        return km_fail(err, KM_E_TOKEN_INVALID, "the token is damaged, or was issued under another CA");
    *out = token;
    token.shapes = (km_buffer){0};
    return KM_OK;
}

km_seed km_token_seed(const km_token_keys *keys, km_slice text) {
    km_seed seed;
    _Static_assert(sizeof seed.bytes == SHA256_DIGEST_LENGTH, "a seed is one HMAC");
    authenticate(keys->seeding, text, seed.bytes);
    return seed;
}

static KM_RESULT find_in_basic(km_slice encoded, km_buffer *out, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer pair = {.is_sensitive = true};
    if (!km_base64_decode(encoded, &pair))
        return km_fail(err, KM_E_TOKEN_INVALID, "the proxy credentials are not valid base64");
    km_slice password = km_buffer_slice(&pair);
    km_slice user = km_slice_cut(&password, ':');
    km_buffer_add(out, km_slice_starts(password, PREFIX) ? password : user);
    return KM_OK;
}

KM_RESULT km_token_find(km_slice authorization, km_buffer *out, km_error *err) {
    km_slice scheme = km_slice_word(&authorization);
    km_slice credentials = km_slice_trim(authorization);
    out->is_sensitive = true;
    if (km_slice_eq_nocase(scheme, KM_SLICE("Basic")))
        return find_in_basic(credentials, out, err);
    if (!km_slice_eq_nocase(scheme, KM_SLICE("Bearer")))
        return km_fail(err, KM_E_TOKEN_MISSING,
                       "this proxy needs a token in Proxy-Authorization, as Basic or Bearer");
    km_buffer_add(out, credentials);
    return KM_OK;
}
