/* The standard streams as gVisor may have them. It makes what it is given non-blocking, for every process
 * that shares it, and it reads and writes a file from its start, wherever the offset was. */
#pragma once

#include <sys/types.h>

#include "base/status.h"

typedef struct {
    pid_t writers[2]; /* the processes that copy standard output and error, or 0 */
} km_streams;

/* Replaces the caller's own, where needed, with a pipe that is opened afresh or one that a child copies. */
KM_RESULT km_streams_detach(km_streams *streams, km_error *err);
/* Closes them, and waits until the others have too and all output is delivered. */
void km_streams_flush(const km_streams *streams);
