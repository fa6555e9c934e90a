/* A sandbox's network: only a loopback, on which every address leads to the proxy's sockets. */
#pragma once

#include "base/address.h"
#include "base/control/socket.h"
#include "base/status.h"

/* Sets up the calling process's new network namespace, and makes the sockets that the proxy will serve. */
KM_RESULT km_network_build(km_fds *sockets, km_error *err);
/* Only those sockets, which changes nothing else. The loopback must be up. */
KM_RESULT km_network_make_sockets(km_fds *sockets, km_error *err);
/* The further ones that serve a guest behind a TAP device. */
KM_RESULT km_network_make_tap_sockets(km_fds *sockets, km_error *err);
/* The control protocol's name for the role of one of them. */
const char *km_network_socket_role(int fd);
bool km_network_has_ipv6(void);
/* Adds an unconnected TCP socket of the calling process's network for each IP version that gives one. */
void km_network_blank_sockets(km_fds *sockets);
/* 127.0.0.1 or ::1, for AF_INET or AF_INET6. */
socklen_t km_network_loopback(int family, uint16_t port, km_sockaddr *out);
