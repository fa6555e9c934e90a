/* Undoes a content coding, a piece at a time. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

typedef enum {
    KM_CODING_NONE,
    KM_CODING_GZIP,
    KM_CODING_DEFLATE,
    KM_CODING_BROTLI,
    KM_CODING_ZSTD,
    KM_CODING_UNKNOWN
} km_coding;

typedef struct km_decoder km_decoder;

/* By its name in Content-Encoding. */
km_coding km_coding_named(km_slice name);

km_decoder *km_decoder_new(km_coding coding);
void km_decoder_free(km_decoder *decoder);
/* Moves `input` past what it takes. If it fills `out`, call it again, even with no input left. */
KM_RESULT km_decode(km_decoder *decoder, km_slice *input, char *out, size_t size, size_t *produced,
                    km_error *err);
/* Whether the input may end here. */
bool km_decoder_is_whole(const km_decoder *decoder);
/* How much memory it has, which the stream chooses: up to 16 MiB and a little. */
size_t km_decoder_bytes(const km_decoder *decoder);
