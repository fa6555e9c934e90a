/* The Ed25519 keys that sign records, and that check them. */
#pragma once

#include <openssl/types.h>

#include "base/buffer.h"
#include "base/status.h"

enum { KM_SIGNATURE_DIGITS = 128, KM_SIGNER_DIGITS = 16 };

typedef struct {
    EVP_PKEY *key;                 /* NULL if there is none */
    char id[KM_SIGNER_DIGITS + 1]; /* how the SHA-256 of the 32 bytes of its public half begins */
} km_log_key;

/* Both read PEM. `path` is for errors. */
KM_RESULT km_log_key_parse_private(km_slice pem, const char *path, km_log_key *out, km_error *err);
KM_RESULT km_log_key_parse_public(km_slice pem, const char *path, km_log_key *out, km_error *err);
km_log_key km_log_key_copy(const km_log_key *key);
void km_log_key_drop(km_log_key *key);

/* Adds the signature in hex. False if OpenSSL can't sign. */
bool km_log_key_sign(const km_log_key *key, km_slice bytes, km_buffer *out);
bool km_log_key_has_signed(const km_log_key *key, km_slice bytes, km_slice signature_hex);
