/* A sandbox's caps: put in force before it starts, and measured while it runs. */
#pragma once

#include "sandbox/supervisor.h"

typedef struct km_limits km_limits;

/* Sets `sandbox->limits`, and the view's `own_bytes`. Fails if a named cap or signal can't be had. */
KM_RESULT km_limits_open(km_sandbox *sandbox, km_error *err);
/* Like fork, with clone's `flags` and the child born in the sandbox's cgroup. -1 where that can't be done. */
pid_t km_limits_fork(km_limits *limits, uint64_t flags);
/* Init's first step, while it has the launcher's descriptors and no ids. */
KM_RESULT km_limits_join(km_sandbox *sandbox, km_error *err);
/* A step of init once it has its ids and root, and still its capabilities. */
KM_RESULT km_limits_settle(km_sandbox *sandbox, km_error *err);
void km_limits_add_controls(const km_limits *limits, km_strings *controls);

KM_RESULT km_limits_attend(km_supervisor *supervisor, km_error *err);
/* Freezes nest. False if there is no freezer. */
bool km_limits_freeze(km_limits *limits);
/* Has the kernel finished freezing? */
bool km_limits_are_still(const km_limits *limits);
void km_limits_thaw(km_limits *limits);
/* Once init has been sent SIGKILL: hastens the death of the rest, and undoes what holds it up. Also for NULL.
 */
void km_limits_release(km_limits *limits);
/* Once no process is left. It may blame the end on a cap. Returns `usage` for `finish`. */
json_t *km_limits_conclude(km_supervisor *supervisor);
/* Says so if it was the memory cap that kept the sandbox from starting. This and the next also take NULL. */
void km_limits_explain_failed_start(const km_limits *limits);
void km_limits_close(km_limits *limits);
