/* What the head of a request that is signed for AWS says of itself. None of it is verified here. */
#pragma once

#include <time.h>

#include "proxy/aws/sigv4.h"
#include "proxy/wire/http.h"

#define KM_AWS_TOKEN_HEADER KM_SLICE("x-amz-security-token")
#define KM_AWS_PAYLOAD_HEADER KM_SLICE("x-amz-content-sha256")

typedef enum {
    KM_PAYLOAD_TO_HASH,  /* the signature covers a hash that the head does not give */
    KM_PAYLOAD_DECLARED, /* a hash, which the origin checks, or the word that there is none */
    KM_PAYLOAD_CHUNKS,   /* each is signed */
    KM_PAYLOAD_CHUNKS_AND_TRAILER,
} km_payload_kind;

/* It borrows from the head. */
typedef struct {
    km_slice key_id, headers, signature;
    km_sigv4_scope scope;
    km_slice time;
    time_t seconds;
    km_payload_kind payload_kind;
    km_slice payload; /* empty if it is to hash */
} km_claim;

/* The access key id in an Authorization value of any of AWS's schemes; empty for another scheme. */
km_slice km_claim_key_id(km_slice authorization);
/* Fails, with the cause, unless it is a whole SigV4 claim of a kind that can be signed again. */
KM_RESULT km_claim_read(const km_head *request, km_claim *out, km_error *err);
/* Orders header names as a signature lists them. */
int km_claim_compare_names(km_slice a, km_slice b);
