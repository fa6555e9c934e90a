/* Builds a sandbox's root from a view, and leaves the host's behind. */
#pragma once

#include "sandbox/sandbox.h"

/* Runs in the new namespaces. Ends in the working directory. */
KM_RESULT km_root_build(km_sandbox *sandbox, km_error *err);
/* Its first step: a root that holds only a new /proc. */
KM_RESULT km_root_enter_empty(km_error *err);
