/* What init does once it is confined: start the command, pass it signals, and reap until it ends. */
#pragma once

#include "sandbox/sandbox.h"

_Noreturn void km_reaper_run(const km_sandbox *sandbox);
/* Tells the launcher why the command won't run, and exits. */
_Noreturn void km_reaper_abort(int channel, int status, const km_error *err);
