/* Netlink requests that are gathered, sent at once and each acknowledged. */
#pragma once

#include <libmnl/libmnl.h>

/* Start from all zeroes. The room is several times what the sandbox's fixed requests take. */
typedef struct {
    _Alignas(struct nlmsghdr) char bytes[8192];
    struct nlmsghdr *last;
    unsigned answers_due;
} km_netlink_batch;

/* Starts the next message, with a copy of its family's `header`. Attributes may then be added to it. */
struct nlmsghdr *km_netlink_add(km_netlink_batch *batch, uint16_t type, uint16_t flags, const void *header,
                                size_t header_size);
/* Returns 0, or -1 with errno set to the first failure. */
int km_netlink_send(const km_netlink_batch *batch, int bus);
