/* A CA's certificate in the forms that clients in the sandbox read. */
#pragma once

#include <openssl/types.h>

#include "base/buffer.h"
#include "base/status.h"

typedef struct {
    km_buffer pem, roots_pem;
    char hashed_name[16];    /* its name in OpenSSL's hashed folder, such as "9d66eef0.0" */
    km_buffer java_keystore; /* JKS, with Java's default password */
} km_trust_files;

/* `roots` is a PEM bundle, possibly empty, of others to trust. They go into the keystore and `roots_pem`. */
KM_RESULT km_trust_files_make(X509 *certificate, km_slice roots, km_trust_files *out, km_error *err);
void km_trust_files_drop(km_trust_files *files);
