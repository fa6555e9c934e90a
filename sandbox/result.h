/* The file of `--result`, which tells a harness how a run ended. It may lie where a sandbox can write, so
 * nothing that is found at its path is trusted, followed or written to. */
#pragma once

#include "base/control/message.h"

/* Start it as KM_NO_RESULT. Writing or dropping one that is not open does nothing. */
typedef struct {
    int fd;
    const char *path;
} km_result_file;

#define KM_NO_RESULT ((km_result_file){.fd = -1})

typedef struct {
    const char *run; /* NULL if none was opened */
    int status;
    const char *cause;
    const char *explanation; /* or NULL */
    const json_t *summary;   /* the reply to `finish`, or NULL */
    json_t *usage;           /* or NULL */
} km_result;

/* Replaces whatever is at `path` by a new, empty file. `path` is absolute and borrowed; NULL opens nothing.
 */
KM_RESULT km_result_open(const char *path, km_result_file *out, km_error *err);
/* Once the sandbox is gone. Returns the exit status of `run`: the result's, or else it says why not. */
int km_result_write(km_result_file *file, const km_result *result);
/* The same for a run that failed before it had a sandbox. */
int km_result_write_failure(km_result_file *file, const char *explanation);
void km_result_drop(km_result_file *file);
