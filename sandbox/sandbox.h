/* One sandbox, as the launcher sees it: made step by step, and ended by killing its init. */
#pragma once

#include "sandbox/files/view.h"
#include "sandbox/identity.h"
#include "sandbox/plan.h"

typedef struct {
    const km_plan *plan;
    km_identity identity;
    km_view view;
    pid_t init;
    int channel;    /* the launcher's end, or in init its own */
    km_fds sockets; /* for the proxy */
} km_sandbox;

/* On success every control is in force, and init waits for KM_NOTE_PROCEED to start the command.
 * Drop the sandbox after a failure too. */
KM_RESULT km_sandbox_make(km_sandbox *sandbox, const km_plan *plan, km_error *err);
/* The names of those controls, for the log. */
km_strings km_sandbox_controls(const km_sandbox *sandbox);
/* Returns when no process is left in it. */
void km_sandbox_drop(km_sandbox *sandbox);
