/* A lasting CA: the certificate and key of a CA folder, parsed and checked. It never changes. */
#pragma once

#include "ca/certificate.h"

enum { KM_DERIVED_KEY_BYTES = 32 };

typedef struct {
    X509 *certificate;
    EVP_PKEY *key;
    km_validity validity;
} km_lasting_ca;

/* Both are PEM. Errors name the files in `folder`. */
KM_RESULT km_lasting_ca_parse(const char *folder, km_slice certificate, km_slice key, time_t now,
                              km_lasting_ca **out, km_error *err);
/* Also for NULL. */
void km_lasting_ca_free(km_lasting_ca *ca);
void km_lasting_ca_drop(km_lasting_ca **ca);

/* A key for another use, by HKDF-SHA-256. It depends on `purpose` and the private number alone, so it stays
 * the same if the key is saved in another format, or gets a new certificate. */
KM_RESULT km_lasting_ca_derive(const km_lasting_ca *ca, const char *purpose,
                               unsigned char out[KM_DERIVED_KEY_BYTES], km_error *err);
