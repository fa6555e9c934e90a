/* Leaves the proxy with no more than it needs, in case hostile bytes ever take it over. */
#pragma once

#include "base/status.h"

/* Afterwards it is unprivileged and undumpable, and can't run a program, open a file or make a Unix socket.
 * Call it before any thread starts: Landlock doesn't reach those that already run. */
KM_RESULT km_proxy_confine(bool has_threads, km_error *err);
