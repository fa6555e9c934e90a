#include "proxy/secrets/base64.h"

#include <openssl/evp.h>

void km_base64_encode(km_slice bytes, km_buffer *out) {
    unsigned char *text = (unsigned char *)km_buffer_reserve(out, (bytes.len + 2) / 3 * 4 + 1);
    km_buffer_commit(out, (size_t)EVP_EncodeBlock(text, (const unsigned char *)bytes.ptr, (int)bytes.len));
}

void km_base64url_encode(km_slice bytes, km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer standard = {.is_sensitive = out->is_sensitive};
    km_base64_encode(bytes, &standard);
    for (const char *c = km_buffer_text(&standard); *c != '\0' && *c != '='; c++)
        km_buffer_add_byte(out, (char)(*c == '+' ? '-' : *c == '/' ? '_' : *c));
}

bool km_base64_decode(km_slice text, km_buffer *out) {
    while (km_slice_ends(text, KM_SLICE("=")))
        text.len--;
    if (text.len == 0 || text.len % 4 == 1 || km_slice_has(text, '='))
        return false;
    KM_AUTO(km_buffer_drop) km_buffer padded = {.is_sensitive = out->is_sensitive};
    km_buffer_add(&padded, text);
    km_buffer_add(&padded, km_slice_take(KM_SLICE("=="), (4 - text.len % 4) % 4));
    size_t size = km_buffer_len(&padded) / 4 * 3;
    int len = EVP_DecodeBlock((unsigned char *)km_buffer_reserve(out, size),
                              (const unsigned char *)km_buffer_text(&padded), (int)km_buffer_len(&padded));
    if (len != (int)size)
        return false;
    km_buffer_commit(out, text.len * 3 / 4); /* OpenSSL counts the padding as zero bytes */
    return true;
}
