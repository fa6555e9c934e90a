/* Binds the sockets that a proxy will listen on, since it can't once it is confined. */
#pragma once

#include <sys/stat.h>

#include "base/status.h"

/* `address` is ADDRESS:PORT, with IPv6 in brackets. `what` names the option or key, for errors. */
KM_RESULT km_listen_on(const char *address, const char *what, int *socket, km_error *err);
/* A Unix socket that every user may connect to. It replaces one that nothing listens on, and nothing else. */
KM_RESULT km_listen_at(const char *path, int *socket, struct stat *file, km_error *err);
/* Unless another has taken its place. */
void km_listen_remove(const char *path, const struct stat *file);
