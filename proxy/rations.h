/* What a server has only so much of, and each run's and caller's part of it (docs/fleet.md). A lone run has
 * no rations: all is its own. */
#pragma once

#include "proxy/door.h"
#include "proxy/wire/share.h"

typedef struct km_rations km_rations;

enum { KM_MAX_INLETS = 9 };

/* What one door may hold, on all workers together, for connections whose run is not known yet. */
size_t km_door_sockets(size_t descriptors);

/* `descriptors` are those that the workers themselves don't need. */
KM_RESULT km_rations_new(size_t descriptors, const km_doors *doors, km_rations **out, km_error *err);
void km_rations_free(km_rations *rations);

/* These grant everything if `rations` is NULL. The caller closes the stakes, also after a failure. */
KM_RESULT km_rations_admit_run(km_rations *rations, uid_t user, km_share *share, km_stake *locked_memory,
                               km_error *err);
/* For a control connection, while it has no run. */
KM_RESULT km_rations_admit_caller(km_rations *rations, uid_t user, km_stake *seat, km_error *err);
/* For the bytes of a control connection's unfinished and unsent messages. */
void km_rations_lend_message_room(km_rations *rations, uid_t user, km_stake *room);
