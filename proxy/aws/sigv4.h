/* The arithmetic of AWS Signature Version 4. */
#pragma once

#include "audit/digest.h"

#define KM_SIGV4_ALGORITHM "AWS4-HMAC-SHA256"

/* DAY/REGION/SERVICE/aws4_request, and its parts. */
typedef struct {
    km_slice text, day, region, service;
} km_sigv4_scope;

/* Signs a request and then its chunks: each signature after the first covers the one before. */
typedef struct {
    unsigned char key[32]; /* stands for the secret key, within the scope */
    km_slice time, scope;
    km_digest last;
} km_sigv4_signer;

/* `time` and `scope` are borrowed. */
void km_sigv4_signer_open(km_sigv4_signer *signer, km_slice secret_key, km_slice time,
                          const km_sigv4_scope *scope);
/* Wipes it. */
void km_sigv4_signer_drop(km_sigv4_signer *signer);

typedef enum { KM_SIGV4_REQUEST, KM_SIGV4_CHUNK, KM_SIGV4_TRAILER } km_sigv4_part;

/* Leaves the signature in `signer->last`. */
void km_sigv4_sign(km_sigv4_signer *signer, km_sigv4_part part, const km_digest *hash);
/* Signs, and compares in constant time. */
bool km_sigv4_verify(km_sigv4_signer *signer, km_sigv4_part part, const km_digest *hash, km_slice signature);

km_digest km_sigv4_hash(km_slice bytes);
/* The same for bytes that come in pieces. Finishing frees it. */
EVP_MD_CTX *km_sigv4_hash_begin(void);
void km_sigv4_hash_add(EVP_MD_CTX *hash, km_slice bytes);
km_digest km_sigv4_hash_finish(EVP_MD_CTX *hash);
/* Does it look like a hash or a signature? */
bool km_sigv4_is_digest(km_slice text);
