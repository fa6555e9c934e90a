/* Cuts input into pieces, or damages it, by a seed. */
#pragma once

#include "tests/unit/base/rig.h"

/* How input arrives: in pieces of 1 to `max_len` bytes. All zeroes is all at once. */
typedef struct {
    uint64_t seed;
    size_t max_len;
} rig_split;

static inline km_slice rig_take_piece(rig_split *split, km_slice *rest) {
    km_slice piece =
        split->max_len > 0 ? km_slice_take(*rest, 1 + rig_random(&split->seed, split->max_len)) : *rest;
    *rest = km_slice_skip(*rest, piece.len);
    return piece;
}

/* Adds `input` with `byte` in place of one of its own, or at its end. */
static inline void rig_add_damaged(uint64_t *seed, km_slice input, char byte, km_buffer *out) {
    size_t at = rig_random(seed, input.len + 1);
    km_buffer_add(out, km_slice_take(input, at));
    km_buffer_add_byte(out, byte);
    km_buffer_add(out, km_slice_skip(input, at + 1));
}
