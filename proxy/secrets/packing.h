/* Numbers and short names as bytes, alike on every machine. Unpacking moves `rest` past what it read. */
#pragma once

#include "base/buffer.h"

/* Big-endian. */
static inline void km_pack_number(uint64_t number, size_t bytes, km_buffer *out) {
    for (size_t left = bytes; left > 0; left--)
        km_buffer_add_byte(out, (char)(number >> (8 * (left - 1))));
}

static inline bool km_unpack_number(km_slice *rest, size_t bytes, uint64_t *out) {
    if (rest->len < bytes)
        return false;
    *out = 0;
    for (size_t i = 0; i < bytes; i++)
        *out = *out << 8 | (uint8_t)rest->ptr[i];
    *rest = km_slice_skip(*rest, bytes);
    return true;
}

/* Its length, which must be below 256, and then its bytes. */
static inline void km_pack_name(const char *name, km_buffer *out) {
    km_pack_number(strlen(name), 1, out);
    km_buffer_add_text(out, name);
}

static inline bool km_unpack_name(km_slice *rest, km_slice *out) {
    uint64_t len = 0;
    if (!km_unpack_number(rest, 1, &len) || rest->len < len)
        return false;
    *out = km_slice_take(*rest, len);
    *rest = km_slice_skip(*rest, len);
    return !km_slice_has(*out, '\0');
}
