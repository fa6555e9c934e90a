/* IP addresses and ranges of them. */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/slice.h"

/* IPv4 is held in its mapped form, ::ffff:a.b.c.d, so the two spellings are one address. */
typedef struct {
    uint8_t bytes[16];
} km_address;

typedef struct {
    km_address first;
    uint8_t bits; /* of all 128, so an IPv4 /8 is 104 */
} km_range;

typedef struct {
    char text[INET6_ADDRSTRLEN];
} km_address_text;

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} km_sockaddr;

/* IPv4 numbers are in host order. */
km_address km_address_from_v4(uint32_t number);
uint32_t km_address_to_v4(const km_address *address);
bool km_address_is_v4(const km_address *address);
bool km_address_eq(const km_address *a, const km_address *b);

/* Only the usual spellings: dotted decimal, or IPv6 without brackets or a zone. */
bool km_address_parse(km_slice text, km_address *out);
km_address_text km_address_format(const km_address *address);

socklen_t km_sockaddr_from(const km_address *address, uint16_t port, km_sockaddr *out);
/* False for a family other than IPv4 and IPv6. `port` may be NULL. */
bool km_sockaddr_split(const struct sockaddr *socket_address, km_address *address, uint16_t *port);

/* ADDRESS/BITS, or a lone address. False if bits are set beyond the prefix. */
bool km_range_parse(km_slice text, km_range *out);
/* An IPv6 range holds no IPv4 address, so ::/0 does not include 0.0.0.0/0. */
bool km_range_has(const km_range *range, const km_address *address);
