/* Makes sockets in another network namespace. Only a child enters it, and is gone on return. */
#pragma once

#include "base/control/socket.h"
#include "base/status.h"

typedef km_status km_socket_maker(km_fds *sockets, km_error *err);

/* Adds what `make` made in there to `sockets`. */
KM_RESULT km_entry_make(int namespace, km_socket_maker *make, km_fds *sockets, km_error *err);
