/* Older gVisor, Debian 12's included, refuses AT_NO_AUTOMOUNT in a stat call, so that even `ls /` fails.
 * There the guest traces every process, and takes the flag out of just those calls. It guards nothing. */
#pragma once

#include <sys/types.h>

#include "base/status.h"

/* Like fork. Where it is needed, the child and all its descendants are traced by the caller. */
KM_RESULT km_automount_fork(pid_t *child, km_error *err);
/* For each stop that waitpid reports. Lets the thread go on, unless job control stopped it: then false. */
bool km_automount_resume(pid_t thread, int status);
