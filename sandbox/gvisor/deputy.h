/* Takes the command's place on the host's kernel: it starts runsc, passes the signals that it gets to the
 * guest, and tells the launcher what becomes of the command. */
#pragma once

#include "sandbox/sandbox.h"

/* Runs in init's child. Returns only if the command could not be executed, with the errno. */
int km_deputy_run(const km_sandbox *sandbox);
/* For init: the deputy can't tell a signal to its group from one to itself, so this marks it. */
void km_deputy_signal_group(pid_t process, int number);
