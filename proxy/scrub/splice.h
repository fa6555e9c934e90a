/* Puts a fake in a key's place within base64, so that what is around it still decodes as before. */
#pragma once

#include "proxy/scrub/needles.h"

typedef struct {
    size_t start, end;
} km_span;

/* For a needle found at `start`. Adds the new characters, and returns the span that they replace, which takes
 * in the characters that the key shares with its neighbours. */
km_span km_splice_base64(const km_needle *needle, km_slice text, size_t start, km_buffer *out);
