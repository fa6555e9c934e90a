/* The roots that upstream certificates are verified against. */
#pragma once

#include <openssl/types.h>

#include "base/slice.h"
#include "base/status.h"

/* The first that exists of the places where distributions keep their bundle, or NULL. */
const char *km_roots_system_path(void);

/* An empty store, to be freed with X509_STORE_free. It never reads a file. */
X509_STORE *km_roots_new(void);
/* Parses every certificate now. One that is damaged, or none at all, is an error that names `what`. */
KM_RESULT km_roots_add(X509_STORE *store, km_slice pem, const char *what, km_error *err);
/* Keeps a copy of a large bundle, and parses a certificate only when a chain names its subject: parsing
 * them all would cost more than a whole launch. Threads may share the store. */
KM_RESULT km_roots_add_lazily(X509_STORE *store, km_slice pem, const char *what, km_error *err);
