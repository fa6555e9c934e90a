/* Reads the sandbox's DNS queries and writes the answers (RFC 1035, RFC 6891). */
#pragma once

#include "base/buffer.h"
#include "base/host.h"

enum { KM_DNS_TYPE_A = 1 };

typedef enum {
    KM_DNS_NO_ERROR = 0,
    KM_DNS_FORMAT_ERROR = 1,
    KM_DNS_NO_SUCH_NAME = 3,
    KM_DNS_NOT_SUPPORTED = 4,
} km_dns_rcode;

typedef struct {
    uint16_t id, flags;
    km_dns_rcode fault; /* if set, nothing below is */
    km_slice question;  /* as it came, within the packet */
    km_slice name;      /* the labels joined by dots; any bytes */
    bool is_host;       /* and if so, `host` is the name's usual form */
    km_host host;
    uint16_t type;
    bool is_internet_class, has_edns;
    char name_bytes[255];
} km_dns_query;

/* False if the packet is not a query at all, and gets no answer. */
bool km_dns_parse(km_slice packet, km_dns_query *out);
/* `address`, an IPv4 one, may be NULL for an empty answer. */
void km_dns_answer(const km_dns_query *query, km_dns_rcode rcode, const km_address *address,
                   uint32_t ttl_seconds, km_buffer *out);
/* "A", "AAAA" and so on; NULL for a rare type. */
const char *km_dns_type_name(uint16_t type);
