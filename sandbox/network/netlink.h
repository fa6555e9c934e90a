/* Netlink requests that are gathered, sent at once and each acknowledged. */
#pragma once

#include <libmnl/libmnl.h>

#include "base/slice.h"

/* Start from all zeroes. The room is several times what the longest of the fixed requests takes. */
typedef struct {
    _Alignas(struct nlmsghdr) char bytes[16384];
    struct nlmsghdr *last;
    unsigned answers_due;
} km_netlink_batch;

/* Starts the next message, with a copy of its family's `header`. Attributes may then be added to it. */
struct nlmsghdr *km_netlink_add(km_netlink_batch *batch, uint16_t type, uint16_t flags, const void *header,
                                size_t header_size);

/* A socket to the kernel, or -1. It stays with the caller's network namespace, whoever holds it later. */
int km_netlink_open(int bus);
/* Both return 0, or -1 with errno set to the first failure. */
int km_netlink_send(const km_netlink_batch *batch, int kernel);
int km_netlink_list(int kernel, uint16_t type, km_slice header, mnl_cb_t on_item, void *owner);
/* Passes on the messages of one datagram, and returns as mnl_cb_run does. */
int km_netlink_receive(int kernel, mnl_cb_t on_message, void *owner);

km_slice km_netlink_attributes(const struct nlmsghdr *message, size_t header_size);
/* The value of one attribute. For one that is missing: a NULL pointer, no text, 0. */
km_slice km_netlink_find(km_slice attributes, uint16_t type);
km_slice km_netlink_find_text(km_slice attributes, uint16_t type);
uint32_t km_netlink_find_number(km_slice attributes, uint16_t type);
