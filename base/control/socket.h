/* Bytes and descriptors over a Unix socket. */
#pragma once

#include <sys/types.h>

#include "base/slice.h"

enum { KM_FDS_MAX = 16 };

/* Owned descriptors. All zeroes is an empty set; a slot that was taken holds -1. */
typedef struct {
    int items[KM_FDS_MAX];
    size_t count;
} km_fds;

void km_fds_drop(km_fds *fds);

/* One sendmsg, without SIGPIPE. The descriptors, if any, stay open here. */
ssize_t km_socket_send(int socket, km_slice bytes, const km_fds *fds);
/* One recvmsg. Descriptors are added to `fds`, closed on exec; more than fit is an error, EMFILE. */
ssize_t km_socket_receive(int socket, void *bytes, size_t size, km_fds *fds);

/* Whether peers may send it descriptors; a listener's connections inherit that. Letting go of a descriptor
 * can take as long as its sender likes. Before Linux 6.16 they always may. */
void km_socket_welcome_fds(int socket, bool is_welcome);
