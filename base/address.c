#include "base/address.h"

#include <arpa/inet.h>
#include <endian.h>

#include "base/macros.h"

enum { V4_OFFSET = 12, V4_BITS = 32, HALF_BITS = 64, ALL_BITS = 128 };

static const uint8_t mapped_prefix[V4_OFFSET] = {[10] = 0xff, [11] = 0xff};

km_address km_address_from_v4(uint32_t number) {
    km_address address;
    uint32_t wire = htonl(number);
    memcpy(address.bytes, mapped_prefix, V4_OFFSET);
    memcpy(address.bytes + V4_OFFSET, &wire, sizeof wire);
    return address;
}

uint32_t km_address_to_v4(const km_address *address) {
    uint32_t wire = 0;
    memcpy(&wire, address->bytes + V4_OFFSET, sizeof wire);
    return ntohl(wire);
}

bool km_address_is_v4(const km_address *address) {
    return memcmp(address->bytes, mapped_prefix, V4_OFFSET) == 0;
}

bool km_address_eq(const km_address *a, const km_address *b) {
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool km_address_parse(km_slice text, km_address *out) {
    char terminated[INET6_ADDRSTRLEN] = "";
    if (text.len == 0 || text.len >= sizeof terminated || km_slice_has(text, '\0'))
        return false;
    memcpy(terminated, text.ptr, text.len);
    struct in_addr v4;
    if (inet_pton(AF_INET, terminated, &v4) != 1)
        return inet_pton(AF_INET6, terminated, out->bytes) == 1;
    *out = km_address_from_v4(ntohl(v4.s_addr));
    return true;
}

/* Every response's record has one, and inet_ntop would go through printf. */
static void format_v4(const uint8_t *bytes, char *text) {
    for (size_t i = 0; i < sizeof(struct in_addr); i++) {
        if (i > 0)
            *text++ = '.';
        km_digits room;
        km_slice digits = km_slice_of_number(bytes[i], &room);
        text = mempcpy(text, digits.ptr, digits.len);
    }
    *text = '\0';
}

km_address_text km_address_format(const km_address *address) {
    km_address_text out = {""};
    if (km_address_is_v4(address))
        format_v4(address->bytes + V4_OFFSET, out.text);
    else
        inet_ntop(AF_INET6, address->bytes, out.text, sizeof out.text);
    return out;
}

socklen_t km_sockaddr_from(const km_address *address, uint16_t port, km_sockaddr *out) {
    memset(out, 0, sizeof *out);
    if (km_address_is_v4(address)) {
        out->v4.sin_family = AF_INET;
        out->v4.sin_port = htons(port);
        out->v4.sin_addr.s_addr = htonl(km_address_to_v4(address));
        return sizeof out->v4;
    }
    out->v6.sin6_family = AF_INET6;
    out->v6.sin6_port = htons(port);
    memcpy(&out->v6.sin6_addr, address->bytes, sizeof address->bytes);
    return sizeof out->v6;
}

bool km_sockaddr_split(const struct sockaddr *socket_address, km_address *address, uint16_t *port) {
    km_sockaddr copy;
    uint16_t wire_port = 0;
    if (socket_address->sa_family == AF_INET) {
        memcpy(&copy.v4, socket_address, sizeof copy.v4);
        *address = km_address_from_v4(ntohl(copy.v4.sin_addr.s_addr));
        wire_port = copy.v4.sin_port;
    } else if (socket_address->sa_family == AF_INET6) {
        memcpy(&copy.v6, socket_address, sizeof copy.v6);
        memcpy(address->bytes, &copy.v6.sin6_addr, sizeof address->bytes);
        wire_port = copy.v6.sin6_port;
    } else {
        return false;
    }
    if (port != NULL)
        *port = ntohs(wire_port);
    return true;
}

/* `address` with all but its first `bits` cleared. */
static km_address prefix_of(km_address address, unsigned bits) {
    uint64_t halves[2];
    memcpy(halves, address.bytes, sizeof halves);
    for (size_t i = 0; i < KM_COUNT(halves); i++) {
        unsigned kept = KM_MIN(bits, HALF_BITS);
        halves[i] &= kept > 0 ? htobe64(UINT64_MAX << (HALF_BITS - kept)) : 0;
        bits -= kept;
    }
    memcpy(address.bytes, halves, sizeof halves);
    return address;
}

bool km_range_parse(km_slice text, km_range *out) {
    km_slice length = text;
    km_slice first = km_slice_cut(&length, '/');
    uint64_t width = km_slice_has(first, ':') ? ALL_BITS : V4_BITS;
    uint64_t bits = width;
    if (!km_address_parse(first, &out->first) ||
        (first.len < text.len && !km_slice_number(length, width, &bits)))
        return false;
    out->bits = (uint8_t)(ALL_BITS - width + bits);
    return km_range_has(out, &out->first);
}

bool km_range_has(const km_range *range, const km_address *address) {
    km_address prefix = prefix_of(*address, range->bits);
    return km_address_eq(&prefix, &range->first) && km_address_is_v4(&prefix) == km_address_is_v4(address);
}
