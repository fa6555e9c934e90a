/* The control sockets of the user's lone runs, and the private folders that hold them. */
#pragma once

#include "base/status.h"
#include "base/strings.h"

/* Listens in the first folder that can be had. Whoever outlives the run unlinks `*path`, which is to be
 * freed.
 */
KM_RESULT km_run_socket_bind(int *listener, char **path, km_error *err);
/* Adds those of the folders that are not in the state folder. No sandbox may see them. */
void km_run_sockets_hide(km_strings *hide);
/* Adds the paths of the sockets. */
void km_run_sockets_list(km_strings *paths);
/* For one of those that refuses connections: its run is gone. */
void km_run_socket_clear(const char *path);
