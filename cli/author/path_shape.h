/* The patterns that one path suggests. */
#pragma once

#include "base/buffer.h"

/* The pattern for this path alone: whatever a pattern would read as something else is percent-encoded. */
void km_shape_add_literal(km_buffer *out, km_slice path);
/* Adds a literal pattern with a star for each id, hash, version and masked key. */
void km_shape_add_general(km_buffer *out, km_slice literal);
/* Adds a pattern with a star for one segment, counted from 0, and for its name where that starts a later one,
 * as in /NAME/-/NAME-1.0.tgz. False if there is no such segment. */
bool km_shape_add_sibling(km_buffer *out, km_slice pattern, size_t position);
/* Has it an id, a hash or a version in it, which may differ the next time? */
bool km_shape_varies(km_slice segment);
/* Has it what the log puts in the place of a key? */
bool km_shape_has_mask(km_slice segment);
