/* The encodings in which people save text. A byte order mark stays in the text, so it is written back too. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

#define KM_BYTE_ORDER_MARK KM_SLICE("\xef\xbb\xbf")

typedef enum { KM_ENCODING_BYTES, KM_ENCODING_UTF16_LE, KM_ENCODING_UTF16_BE } km_encoding;

km_encoding km_encoding_of(km_slice saved);
/* UTF-16 becomes UTF-8, unit by unit, so that even a broken file comes back as it was. */
KM_RESULT km_encoding_decode(km_slice saved, km_buffer *text, km_error *err);
void km_encoding_encode(km_encoding encoding, km_slice text, km_buffer *saved);

static inline km_slice km_without_mark(km_slice text) {
    return km_slice_starts(text, KM_BYTE_ORDER_MARK) ? km_slice_skip(text, KM_BYTE_ORDER_MARK.len) : text;
}
