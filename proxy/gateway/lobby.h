/* Where clients of `--listen` wait, on worker 0, until a request's head shows their token. Anyone can get
 * this far, so their number, memory and time are bounded, and the one who has waited longest makes room. */
#pragma once

#include "proxy/gateway/visit.h"

/* The door's host. */
void km_lobby_welcome(km_worker *worker, int socket);
/* From any worker, with a stream that is in no share: its next request needs a token again. */
void km_lobby_take_back(km_worker *worker, km_stream *stream, const km_peer *peer);
/* From any worker. Takes over the visit. */
void km_lobby_turn_away(km_visit *visit, const km_error *why);
