/* The system calls that a sandbox may make. Every other one, and every exec, waits for the launcher. */
#pragma once

#include "base/status.h"

typedef struct {
    bool is_gated;       /* then no process may steer another that the gate has admitted */
    bool hears_failures; /* then an exit with a status other than 0 waits too */
} km_filter_options;

/* The program is a file in memory. */
KM_RESULT km_filter_compile(km_filter_options options, int *program, km_error *err);
/* Likewise, for gVisor's own processes, which also make namespaces and mounts. No call waits. */
KM_RESULT km_filter_compile_for_runsc(int *program, km_error *err);
/* Binds the calling process and all that it starts, for good. It needs no_new_privs. `notifications` is NULL
 * for a program in which no call waits. */
KM_RESULT km_filter_load(int program, int *notifications, km_error *err);
