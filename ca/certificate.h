/* Makes P-256 keys and the two kinds of certificate, in a form that strict verifiers accept. */
#pragma once

#include <openssl/types.h>
#include <time.h>

#include "base/host.h"
#include "base/status.h"

enum { KM_KEY_ID_BYTES = 20, KM_DAY_S = 24 * 60 * 60 };

typedef struct {
    EVP_PKEY *private_key;
    EVP_PKEY *public_key;
    unsigned char id[KM_KEY_ID_BYTES];
} km_key_pair;

typedef struct {
    EVP_MD *sha256;
    km_key_pair keys;
    X509 *certificate;
} km_issuer;

typedef struct {
    time_t start, end;
} km_validity;

/* Of a CA that is made now. It starts a day early, for clocks that are behind. */
static inline km_validity km_ca_validity_from(time_t now) {
    return (km_validity){now - KM_DAY_S, now + (time_t)3653 * KM_DAY_S};
}

/* Leaves `out` as it was on failure. */
KM_RESULT km_key_pair_make(const EVP_MD *sha256, km_key_pair *out, km_error *err);
void km_key_pair_drop(km_key_pair *keys);

/* A new key, and a self-signed certificate that may sign leaves only. Drop `out` even after a failure. */
KM_RESULT km_issuer_make(const char *label, km_validity validity, km_issuer *out, km_error *err);
/* One that exists already. It takes references of its own. */
KM_RESULT km_issuer_share(X509 *certificate, EVP_PKEY *key, km_issuer *out, km_error *err);
void km_issuer_drop(km_issuer *issuer);
KM_RESULT km_issuer_mint(const km_issuer *issuer, const km_host *host, const km_key_pair *keys,
                         km_validity validity, X509 **out, km_error *err);
