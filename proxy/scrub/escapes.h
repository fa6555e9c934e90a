/* The escapes that a key may come back in: those of URLs and of JSON strings. */
#pragma once

#include "base/buffer.h"

typedef enum { KM_ESCAPE_PERCENT, KM_ESCAPE_JSON, KM_ESCAPE_COUNT } km_escape;

/* Adds `text` with its escapes undone. False, with nothing added, if it has none that a key could need. */
bool km_unescape(km_escape kind, km_slice text, km_buffer *out);

/* A place in a text and in what km_unescape made of it. All zeroes is the start. */
typedef struct {
    size_t escaped, plain;
} km_escape_cursor;

/* Moves on to the plain offset, and returns the escaped one. */
size_t km_escape_seek(km_escape kind, km_slice text, km_escape_cursor *cursor, size_t plain);
/* Adds ASCII `text` with the escapes that it needs, and needless ones as far as they fit into `wanted_len`.
 */
void km_escape_to_length(km_escape kind, km_slice text, size_t wanted_len, km_buffer *out);
