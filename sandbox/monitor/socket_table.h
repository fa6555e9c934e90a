/* Looks a TCP socket up in the sandbox's network namespace. */
#pragma once

#include "base/address.h"

typedef struct {
    km_address from, to;
    uint16_t from_port, to_port;
} km_socket_ends;

/* The inode of the socket that dialled `to` from `from`, or 0 if it is gone. `table` is a NETLINK_SOCK_DIAG
 * socket. It never waits. */
uint32_t km_socket_table_find(int table, const km_socket_ends *ends);
