/* What the fuzz targets share. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Makes `check`, which takes a km_slice, the program's target. */
#define FUZZ(check)                                                                                          \
    int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {                                           \
        check((km_slice){(const char *)data, size});                                                         \
        return 0;                                                                                            \
    }

#define REQUIRE(condition)                                                                                   \
    ((condition) ? (void)0                                                                                   \
                 : (fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Takes a byte off the front; 0 when none is left. */
static inline uint8_t fuzz_take_byte(km_slice *input) {
    uint8_t byte = input->len > 0 ? (uint8_t)input->ptr[0] : 0;
    *input = km_slice_skip(*input, 1);
    return byte;
}

/* A seed for choices, such as where to split, that the input makes without spending bytes on them. */
static inline uint64_t fuzz_seed_of(km_slice input) {
    uint64_t seed = 0;
    while (input.len > 0)
        seed = seed * 31 + fuzz_take_byte(&input);
    return seed;
}

static inline bool fuzz_has_control(km_slice text) {
    for (size_t i = 0; i < text.len; i++)
        if ((uint8_t)text.ptr[i] < ' ' || text.ptr[i] == 0x7f)
            return true;
    return false;
}

static inline bool fuzz_buffers_eq(const km_buffer *a, const km_buffer *b) {
    return km_slice_eq(km_buffer_slice(a), km_buffer_slice(b));
}
