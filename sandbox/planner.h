/* The launcher's short-lived child, which keeps the user's environment until the proxy has said what of it
 * the sandbox gets. So the launcher can execute itself again while the proxy starts and reads the keys. */
#pragma once

#include <sys/types.h>

#include "base/status.h"
#include "sandbox/launcher.h"

/* Until the planner has ended, the control socket and the result file are its alone. */
KM_RESULT km_planner_start(int control_socket, const km_launch_request *request, int plan_file,
                           pid_t *planner, km_error *err);
/* 0 if the plan is in its file; otherwise the exit status of `run`, and the user has been told why. */
int km_planner_await(pid_t planner);
void km_planner_kill(pid_t planner);
