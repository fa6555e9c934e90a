/* The loopback's address and routes, by which every address is a local one. `kernel` is a NETLINK_ROUTE
 * socket. */
#pragma once

#include "base/status.h"

KM_RESULT km_routes_raise_loopback(int kernel, km_error *err);
/* What is there already is no failure. */
KM_RESULT km_routes_add(int kernel, bool has_ipv6, km_error *err);
/* As far as they are there. The loopback stays up. */
void km_routes_remove(int kernel);
/* Leaves the loopback as a new namespace has it: down, and with no address. */
void km_routes_lower_loopback(int kernel);
