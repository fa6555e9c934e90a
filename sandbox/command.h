/* The first exec in a sandbox. */
#pragma once

#include "sandbox/sandbox.h"

/* Runs in init's child. If it fails, the launcher is told why. */
_Noreturn void km_command_execute(const km_sandbox *sandbox);
