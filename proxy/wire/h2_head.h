/* Turns HTTP/2 header blocks into km_head values, and back. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "base/status.h"
#include "proxy/wire/field_store.h"

typedef struct {
    size_t start, len;
} km_h2_span;

/* A header block as it arrives. All zeroes is an empty one. */
typedef struct {
    km_field_store fields;
    km_buffer pseudo;  /* the values of the pseudo-headers, where the spans say */
    km_buffer cookies; /* HTTP/2 may split the one field that HTTP/1.1 needs */
    km_h2_span method, authority, path, status;
    size_t bytes;
    bool is_over_limit, has_invalid_field;
} km_h2_block;

void km_h2_block_add(km_h2_block *block, km_slice name, km_slice value);
size_t km_h2_block_bytes(const km_h2_block *block);
void km_h2_block_drop(km_h2_block *block);

/* Call one of these, once. The result lives in the block; `has_body` is for the caller to set. */
KM_RESULT km_h2_block_head(km_h2_block *block, km_head *out, km_error *fault);
KM_RESULT km_h2_block_trailers(km_h2_block *block, km_fields *out, km_error *fault);

/* A header block to send. It borrows from what it was made of. */
typedef struct {
    nghttp2_nv items[KM_HEAD_MAX_FIELDS + 5];
    size_t count;
    km_digits status, length;
    bool is_sensitive;
} km_h2_lines;

/* A head with a status is a response. */
void km_h2_lines_of_head(const km_head *head, bool is_tls, km_h2_lines *out);
void km_h2_lines_of_trailers(km_fields trailers, km_h2_lines *out);
