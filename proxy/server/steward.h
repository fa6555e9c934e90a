/* The main thread of a shared proxy. It starts the workers and does what the supervisor asks, so that no
 * worker waits while a policy is parsed. */
#pragma once

#include "proxy/fleet.h"

/* Returns the exit status once the workers have ended. Takes over the keeper's socket. */
int km_steward_serve(km_fleet *fleet, int supervisor_socket, int keeper_socket, uint64_t drain_ms);
/* For a proxy that could not start. */
void km_steward_refuse(int supervisor_socket, const km_error *why);
