/* A sandbox from its making to its end, with all that attends it. */
#pragma once

#include "sandbox/supervisor.h"

/* Returns when the sandbox is gone, having said why unless the command ended by itself. `*usage` stays as it
 * is if the command never started. `*explanation` is what it said, to be freed, or NULL. */
km_outcome km_run_sandbox(km_proxy_link *proxy, const km_plan *plan, json_t **usage, char **explanation);
