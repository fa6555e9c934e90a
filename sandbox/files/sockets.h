/* Keeps the host's Unix sockets and FIFOs out of reach in read-only folders. A read-only mount alone lets a
 * program connect to the one and write to the other. */
#pragma once

#include "sandbox/files/view.h"

bool km_sockets_need_screen(const km_bind *bind);
/* Puts an overlay on `tree`, which is mounted at `path`. It has inodes of its own, to which nobody listens.
 * Changes the working directory. */
KM_RESULT km_sockets_screen(int tree, const char *path, km_error *err);
/* The system folders have no overlay. This hides the sockets that listen in them now. */
KM_RESULT km_sockets_hide_in_system(km_view *view, km_error *err);
