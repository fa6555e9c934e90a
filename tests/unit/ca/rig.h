/* What the tests of ca/ share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <openssl/x509v3.h>

#include "ca/ca.h"

enum { DAY = 24 * 60 * 60, NOW = 1800000000 };

km_ca *rig_ca(const char *label);
km_leaf rig_leaf(km_ca *ca, const char *host, time_t now);
/* An X509_V_ code, from a check of a TLS server's certificate. Asserts nothing, so threads may call it. */
int rig_verify(X509_STORE *store, X509 *certificate, time_t now, unsigned long flags);
/* The certificate as a peer would get it, to be freed. */
X509 *rig_reparse(X509 *certificate);
