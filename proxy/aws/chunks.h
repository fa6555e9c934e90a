/* A filter for S3's signed chunks: it checks each signature, and puts another of equal length in its place.
 */
#pragma once

#include "proxy/aws/sigv4.h"
#include "proxy/pipe.h"
#include "proxy/wire/share.h"

/* Starts from all zeroes but the first four members. Both signers have signed the request's head. */
typedef struct {
    km_sigv4_signer *fake, *real;
    bool has_trailer;
    km_share *share;

    km_filter filter;
    size_t charged;
    km_buffer held;  /* a signature comes before the data that it covers */
    size_t line_len; /* of the held chunk's first line, or 0 until that is whole */
    size_t data_len;
} km_chunks;

extern const km_filter_ops km_chunks_ops;
void km_chunks_drop(km_chunks *chunks);
