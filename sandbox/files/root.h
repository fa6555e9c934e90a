/* Builds a sandbox's root from a view, and leaves the host's behind. */
#pragma once

#include "sandbox/sandbox.h"

/* Runs in the new namespaces. Ends in the working directory. */
KM_RESULT km_root_build(km_sandbox *sandbox, km_error *err);
