/* The system calls that a sandbox may make. Every other one, and every exec, waits for the launcher. */
#pragma once

#include "base/status.h"

typedef struct {
    bool is_gated;       /* then no process may steer another that the gate has admitted */
    bool hears_failures; /* then an exit with a status other than 0 waits too */
} km_filter_options;

/* Binds the calling process and all that it starts, for good. It needs no_new_privs. */
KM_RESULT km_filter_load(km_filter_options options, int *notifications, km_error *err);
/* Likewise, for gVisor's own processes, which also make namespaces and mounts. No call waits. */
KM_RESULT km_filter_load_for_runsc(km_error *err);
