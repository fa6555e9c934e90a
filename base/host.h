/* Host names and address literals in the one form that is matched, logged, resolved and verified. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"

enum { KM_HOST_MAX = 253 };

typedef struct {
    char text[KM_HOST_MAX +
              1]; /* lower case with no final dot; a literal in its usual spelling, unbracketed */
    uint8_t len;
    bool is_literal;
    km_address address; /* of a literal */
} km_host;

/* Takes ASCII names (letters, digits, '-' and '_' in labels of 1 to 63), IPv6 literals with or without
 * brackets, and IPv4 literals in every spelling that inet_aton reads: hex, octal, fewer than four parts.
 * A name whose last label is a number, but which is no address, is refused. */
bool km_host_parse(km_slice text, km_host *out);
/* HOST or HOST:PORT, with IPv6 in brackets. `*port` is 0 when none is given. */
bool km_authority_parse(km_slice text, km_host *host, uint16_t *port);
/* Adds that form; a port of 0 is left out. */
void km_authority_format(const km_host *host, uint16_t port, km_buffer *out);
void km_host_from_address(const km_address *address, km_host *out);

static inline km_slice km_host_slice(const km_host *host) {
    return (km_slice){host->text, host->len};
}

static inline bool km_host_eq(const km_host *a, const km_host *b) {
    return km_slice_eq(km_host_slice(a), km_host_slice(b));
}
