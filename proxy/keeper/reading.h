/* The values that one reading of a source gave, and their form on the way from the keeper to the proxy. */
#pragma once

#include "proxy/secrets/secret.h"
#include "rules/secret_spec.h"

/* In the order of the source's items, each NULL if it is missing or empty. All zeroes is an empty one.
 * A number in JSON comes as its digits. */
typedef struct {
    km_secret *values[KM_SOURCE_MAX_ITEMS];
} km_reading;

/* The caller then owns the value. */
km_secret *km_reading_take(km_reading *reading, size_t item);
void km_reading_drop(km_reading *reading);

void km_reading_pack(const km_reading *reading, km_buffer *out);
KM_RESULT km_reading_unpack(km_slice packed, km_reading *out, km_error *err);

/* A piece is its length and then its bytes. */
void km_piece_add(km_buffer *out, km_slice piece);
/* False if no whole one is left. */
bool km_piece_next(km_slice *rest, km_slice *piece);
