/* A reload, as the steward makes it: all that can fail is done before any worker is touched. */
#pragma once

#include "base/control/message.h"
#include "proxy/fleet.h"

/* Reopens the log, and puts the new policy in force or keeps the old. Either is on record when this returns.
 * `keeper_socket` is the steward's line to the keeper of the policy in force, and is replaced with it. */
KM_RESULT km_reload(km_fleet *fleet, const json_t *message, km_fds *fds, int *keeper_socket, km_error *err);
