/* Has a server's workers go on in another log file. Only for the steward, so one change follows another. */
#pragma once

#include "proxy/fleet.h"

/* Opens whatever now has the log's name. If it can't, it says so, and the file that was open stays. */
bool km_log_reopen(const km_fleet *fleet, int keeper_socket);
/* Has the file reached `audit.rotate`? Reopening it then has the keeper move it aside. */
bool km_log_is_due_to_rotate(const km_fleet *fleet);
