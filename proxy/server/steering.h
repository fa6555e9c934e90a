/* What the supervisor of `serve` and the proxy say to each other, as control messages with an `op`. */
#pragma once

#include "base/control/message.h"
#include "proxy/edition.h"

/* Comes with two descriptors: a socket to a new keeper, and a file with the policy's dossier. */
#define KM_STEER_RELOAD "reload"
/* The policy could not be read, for the reason in `message`. The log is reopened all the same. */
#define KM_STEER_KEEP "keep"
#define KM_STEER_DRAIN "drain"
#define KM_STEER_STOP "stop"

/* The proxy's start, and each of the first two, is answered by `ok`, or else a `message`. */
json_t *km_steering_outcome(km_status status, const km_error *err);
KM_RESULT km_steering_read_outcome(const json_t *outcome, km_error *err);

/* All of a briefing but its policy. */
json_t *km_steering_reload(const km_briefing *briefing);
KM_RESULT km_steering_read_reload(const json_t *message, km_briefing *out, km_error *err);
