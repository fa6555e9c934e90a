/* Runs an exec: source, or another command of the user's, from a process that is made for it. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "proxy/keeper/exposure.h"

typedef struct {
    const km_strings *words;
    const km_exposure *exposure;
    uint64_t timeout_ms;
    bool has_fixed_timeout; /* no setting allows more */
    pid_t job;              /* the launcher's process group, whose terminal the command may borrow; or 0 */
    int asker;              /* the command is killed if this socket closes */
} km_source_command;

/* `has_declined` is set if it is not installed, or itself ended with a failure. This changes the process's
 * environment and signals for good. */
KM_RESULT km_source_command_run(const km_source_command *command, km_buffer *output, bool *has_declined,
                                km_error *err);
