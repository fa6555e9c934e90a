/* The one spelling of a request that an AWS signature covers. */
#pragma once

#include "base/buffer.h"
#include "proxy/wire/http.h"

typedef enum {
    KM_PATH_TIDIED,    /* without empty and dot segments, and encoded a second time: all but S3 */
    KM_PATH_AS_SENT,   /* S3, as most clients read its rule */
    KM_PATH_REENCODED, /* S3, for a client that sends characters bare and signs them encoded */
} km_path_spelling;

typedef struct {
    km_slice headers; /* names, with ';' between */
    km_slice payload; /* its hash, or a word that stands for it */
    km_path_spelling path;
} km_canonical_form;

/* Fails if the request lacks one of the headers. */
KM_RESULT km_canonical_write(const km_head *request, const km_canonical_form *form, km_buffer *out,
                             km_error *err);
