/* A CA's certificate in the forms that clients in the sandbox read. */
#pragma once

#include <openssl/types.h>

#include "base/buffer.h"
#include "base/status.h"

typedef struct {
    km_buffer pem;
    char hashed_name[16];    /* its name in OpenSSL's hashed folder, such as "9d66eef0.0" */
    km_buffer java_keystore; /* JKS, with Java's default password */
} km_trust_files;

/* `java_roots` is a PEM bundle, possibly empty, for the keystore to hold as well. */
KM_RESULT km_trust_files_make(X509 *certificate, km_slice java_roots, km_trust_files *out, km_error *err);
void km_trust_files_drop(km_trust_files *files);
