/* SHA-256 in hex, as records hold it. */
#pragma once

#include <openssl/types.h>

#include "base/buffer.h"

typedef struct {
    char hex[64];
} km_digest;

/* Looking the algorithm up costs more than hashing a record, so it is done once. */
typedef struct {
    EVP_MD *sha256;
    EVP_MD_CTX *context;
    km_buffer hex;
} km_hasher;

km_hasher km_hasher_make(void);
void km_hasher_drop(km_hasher *hasher);
/* False if OpenSSL, as it is configured, has no SHA-256. */
bool km_hasher_digest(km_hasher *hasher, km_slice bytes, km_digest *out);

/* The `prev` of a run's first record. */
km_digest km_digest_of_nothing(void);

static inline km_slice km_digest_slice(const km_digest *digest) {
    return (km_slice){digest->hex, sizeof digest->hex};
}
