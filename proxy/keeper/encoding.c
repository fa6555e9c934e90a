/* Not iconv: that loads modules, which the proxy can't, and leaves copies of the text unwiped. */
#include "proxy/keeper/encoding.h"

enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 0x3ff, BEYOND_UNIT = 0x10000 };

km_encoding km_encoding_of(km_slice saved) {
    return km_slice_starts(saved, KM_SLICE("\xff\xfe"))   ? KM_ENCODING_UTF16_LE
           : km_slice_starts(saved, KM_SLICE("\xfe\xff")) ? KM_ENCODING_UTF16_BE
                                                          : KM_ENCODING_BYTES;
}

static uint32_t unit_at(km_encoding encoding, km_slice saved, size_t at) {
    size_t low = encoding == KM_ENCODING_UTF16_BE;
    return at + 1 < saved.len ? (uint32_t)(uint8_t)saved.ptr[at + 1 - low] << 8 | (uint8_t)saved.ptr[at + low]
                              : 0;
}

static void add_utf8(uint32_t point, km_buffer *text) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < BEYOND_UNIT ? 2 : 3;
    km_buffer_add_byte(text, (char)(leads[more] | point >> 6 * more));
    while (more-- > 0)
        km_buffer_add_byte(text, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

static void add_utf16_as_utf8(km_encoding encoding, km_slice saved, km_buffer *text) {
    for (size_t at = 0; at < saved.len; at += 2) {
        uint32_t point = unit_at(encoding, saved, at);
        uint32_t next = unit_at(encoding, saved, at + 2);
        if (point >> 10 == HIGH_SURROGATE >> 10 && next >> 10 == LOW_SURROGATE >> 10) {
            point = BEYOND_UNIT + ((point & SURROGATE_BITS) << 10 | (next & SURROGATE_BITS));
            at += 2;
        }
        add_utf8(point, text);
    }
}

KM_RESULT km_encoding_decode(km_slice saved, km_buffer *text, km_error *err) {
    km_encoding encoding = km_encoding_of(saved);
    text->is_sensitive = true;
    if (encoding == KM_ENCODING_BYTES)
        km_buffer_add(text, saved);
    else
        add_utf16_as_utf8(encoding, saved, text);
    if (km_slice_has(km_buffer_slice(text), '\0'))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE,
                       "it is neither UTF-8 nor whole UTF-16 with a byte order mark; save it as UTF-8");
    return KM_OK;
}

static void add_unit(km_encoding encoding, uint32_t unit, km_buffer *saved) {
    unsigned first_shift = encoding == KM_ENCODING_UTF16_BE ? 8 : 0;
    km_buffer_add_byte(saved, (char)(unit >> first_shift));
    km_buffer_add_byte(saved, (char)(unit >> (8 - first_shift)));
}

void km_encoding_encode(km_encoding encoding, km_slice text, km_buffer *saved) {
    if (encoding == KM_ENCODING_BYTES) {
        km_buffer_add(saved, text);
        return;
    }
    for (size_t at = 0; at < text.len;) {
        uint32_t point = (uint8_t)text.ptr[at++];
        unsigned more = point < 0xc0 ? 0 : point < 0xe0 ? 1 : point < 0xf0 ? 2 : 3;
        point &= more > 0 ? 0x3fU >> more : 0xff;
        for (; more > 0 && at < text.len; more--)
            point = point << 6 | ((uint8_t)text.ptr[at++] & 0x3f);
        if (point >= BEYOND_UNIT)
            add_unit(encoding, HIGH_SURROGATE | (point - BEYOND_UNIT) >> 10, saved);
        add_unit(encoding, point >= BEYOND_UNIT ? LOW_SURROGATE | (point & SURROGATE_BITS) : point, saved);
    }
}
