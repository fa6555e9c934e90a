/* A run's certificate authority, and the leaves that it shows to the sandbox. */
#pragma once

#include <openssl/types.h>
#include <time.h>

#include "base/host.h"
#include "base/status.h"
#include "ca/lasting.h"

typedef struct km_ca km_ca;

/* Borrowed until the CA's next call; OpenSSL takes its own references. */
typedef struct {
    X509 *certificate;
    EVP_PKEY *key;
} km_leaf;

/* Its key is never on disk. `label` goes into its name, to tell one run's from another's. */
KM_RESULT km_ca_new(const char *label, time_t now, km_ca **out, km_error *err);
/* It has leaves of its own, and may outlive `lasting`. */
KM_RESULT km_ca_from_lasting(const km_lasting_ca *lasting, km_ca **out, km_error *err);
void km_ca_free(km_ca *ca);
X509 *km_ca_certificate(const km_ca *ca);
/* From a bounded cache, or minted now. */
KM_RESULT km_ca_leaf(km_ca *ca, const km_host *host, time_t now, km_leaf *out, km_error *err);
