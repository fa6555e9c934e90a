#include "proxy/wire/sniff.h"

enum { TLS_HANDSHAKE_RECORD = 0x16, TLS_MAJOR_VERSION = 3, MAX_METHOD_BYTES = 24 };

static bool may_be_in_method(char c) {
    return (km_ascii_lower(c) >= 'a' && km_ascii_lower(c) <= 'z') || c == '-' || c == '_';
}

/* A word and a space is enough: what follows is for llhttp to refuse, with a reason that the client can read.
 */
static km_sniffed sniff_method(km_slice bytes) {
    for (size_t i = 0; i < bytes.len; i++) {
        if (bytes.ptr[i] == ' ' && i > 0)
            return km_slice_starts(bytes, KM_SLICE("PRI ")) ? KM_SNIFF_HTTP2 : KM_SNIFF_HTTP1;
        if (i == MAX_METHOD_BYTES || !may_be_in_method(bytes.ptr[i]))
            return KM_SNIFF_OTHER;
    }
    return KM_SNIFF_MORE;
}

km_sniffed km_sniff(km_slice first_bytes) {
    if (first_bytes.len == 0 || first_bytes.ptr[0] != TLS_HANDSHAKE_RECORD)
        return sniff_method(first_bytes);
    if (first_bytes.len == 1)
        return KM_SNIFF_MORE;
    return first_bytes.ptr[1] == TLS_MAJOR_VERSION ? KM_SNIFF_TLS : KM_SNIFF_OTHER;
}
