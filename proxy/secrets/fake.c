#include "proxy/secrets/fake.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/memory.h"
#include "proxy/secrets/base64.h"

static const char alphabet[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

enum {
    ALPHABET_SIZE = sizeof alphabet - 1,
    MIN_RANDOM_CHARACTERS = 22, /* 62^22 is over 2^128 */
    JWT_SIGNATURE_CHARACTERS = 44,
};

/* HMAC-SHA-256 of the name and a counter, under the seed. Bytes that would favour some characters are
 * skipped. */
static void add_random(const km_seed *seed, const char *name, size_t count, km_buffer *out) {
    for (unsigned block = 0; count > 0; block++) {
        KM_AUTO(km_free_drop) char *input = km_format("keymoat fake %u %s", block, name);
        unsigned char bytes[SHA256_DIGEST_LENGTH];
        km_must(HMAC(EVP_sha256(), seed->bytes, sizeof seed->bytes, (unsigned char *)input, strlen(input),
                     bytes, NULL));
        for (size_t i = 0; i < sizeof bytes && count > 0; i++)
            if (bytes[i] < 256 / ALPHABET_SIZE * ALPHABET_SIZE) {
                km_buffer_add_byte(out, alphabet[bytes[i] % ALPHABET_SIZE]);
                count--;
            }
    }
}

/* Clients decode a token to see when it expires, so this one lasts until 2100. Blanks after the claims bring
 * it to the real token's length, with a signature whose own length is one that base64 can have. */
static size_t add_jwt_start(size_t len, km_buffer *out) {
    km_base64url_encode(KM_SLICE("{\"alg\":\"HS256\",\"typ\":\"JWT\"}"), out);
    km_buffer_add_byte(out, '.');
    size_t header_len = km_buffer_len(out);
    KM_AUTO(km_buffer_drop) km_buffer claims = {0};
    km_buffer_add_text(&claims, "{\"sub\":\"keymoat\",\"exp\":4102444800}");
    for (;; km_buffer_add_byte(&claims, ' ')) {
        km_buffer_truncate(out, header_len);
        km_base64url_encode(km_buffer_slice(&claims), out);
        km_buffer_add_byte(out, '.');
        if (len < km_buffer_len(out) + MIN_RANDOM_CHARACTERS)
            return JWT_SIGNATURE_CHARACTERS;
        if ((len - km_buffer_len(out)) % 4 != 1)
            return len - km_buffer_len(out);
    }
}

char *km_fake_make(const km_seed *seed, const char *name, km_secret_shape shape) {
    KM_AUTO(km_buffer_drop) km_buffer fake = {0};
    km_buffer_add_text(&fake, shape.prefix);
    size_t count = shape.is_jwt ? add_jwt_start(shape.len, &fake)
                                : KM_MAX(shape.len - strlen(shape.prefix), MIN_RANDOM_CHARACTERS);
    add_random(seed, name, count, &fake);
    return km_slice_dup(km_buffer_slice(&fake));
}
