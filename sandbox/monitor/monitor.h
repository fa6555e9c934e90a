/* The launcher's part in the monitor: it does what the proxy's events ask. */
#pragma once

#include "sandbox/supervisor.h"

typedef struct km_monitor km_monitor;

KM_RESULT km_monitor_open(km_supervisor *supervisor, km_monitor **out, km_error *err);
/* Also for NULL. */
void km_monitor_close(km_monitor *monitor);
