/* The sandbox's first process. It confines itself step by step, and only then starts the command. */
#pragma once

#include "sandbox/sandbox.h"

/* Runs in the child, inside the new namespaces. */
_Noreturn void km_init_run(km_sandbox *sandbox);
