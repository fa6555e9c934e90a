/* A sandbox from its making to its end, with all that attends it. */
#pragma once

#include "sandbox/supervisor.h"

/* Makes the sandbox, and returns when its processes are gone, having said why unless the command ended by
 * itself. The caller drops what is left of it. `*usage` stays as it is if the command never started.
 * `*explanation` is what it said, to be freed, or NULL. */
km_outcome km_run_sandbox(km_proxy_link *proxy, km_sandbox *sandbox, json_t **usage, char **explanation);
