/* The launcher's part in the monitor: it does what the proxy's events ask. */
#pragma once

#include "sandbox/supervisor.h"

typedef struct km_monitor km_monitor;

/* For `start`: will it say which process opened a connection? */
bool km_monitor_finds_owners(const km_sandbox *sandbox);
KM_RESULT km_monitor_open(km_supervisor *supervisor, km_monitor **out, km_error *err);
/* Also for NULL. */
void km_monitor_close(km_monitor *monitor);

bool km_monitor_is_frozen(const km_supervisor *supervisor);
/* A frozen command can't act on a signal, so SIGCONT asks for a thaw, and one that would end it kills it.
 * True if the signal is dealt with. `sender` is 0 for a key or the kernel. */
bool km_monitor_take_signal(km_supervisor *supervisor, int number, pid_t sender);
