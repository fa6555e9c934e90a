#include "proxy/secrets/percent.h"

#include <ctype.h>

#include "base/text.h"

void km_percent_encode(km_slice bytes, const char *kept, km_buffer *out) {
    static const char digits[] = "0123456789ABCDEF";
    for (size_t i = 0; i < bytes.len; i++) {
        char byte = bytes.ptr[i];
        if (isalnum((uint8_t)byte) || km_slice_has(KM_SLICE("-._~"), byte) ||
            km_slice_has(km_slice_of(kept), byte)) {
            km_buffer_add_byte(out, byte);
        } else {
            km_buffer_add_byte(out, '%');
            km_buffer_add_byte(out, digits[(uint8_t)byte >> 4]);
            km_buffer_add_byte(out, digits[(uint8_t)byte & 15]);
        }
    }
}

void km_percent_decode(km_slice text, char plus, km_buffer *out) {
    for (size_t i = 0; i < text.len; i++) {
        int high = text.ptr[i] == '%' && i + 2 < text.len ? km_hex_value(text.ptr[i + 1]) : -1;
        int low = high >= 0 ? km_hex_value(text.ptr[i + 2]) : -1;
        if (low < 0) {
            km_buffer_add_byte(out, (char)(text.ptr[i] == '+' ? plus : text.ptr[i]));
        } else {
            km_buffer_add_byte(out, (char)(high * 16 + low));
            i += 2;
        }
    }
}
