/* Reads a request's body, or its start, before anything is sent. It stands in for the client's leg, and gives
 * the body again, at the pace of whoever then reads it. */
#pragma once

#include "base/buffer.h"
#include "proxy/wire/leg.h"
#include "proxy/wire/share.h"

#define KM_HELD_BODY_MAX_BYTES KM_MIB(64)

/* `body` is valid during the call. */
typedef void km_body_held_fn(void *user, km_slice body);

/* Puts the stand-in in `*client`, with the same user and events, and answers an Expect. `on_held` follows, or
 * the leg's `on_error`. Releasing the stand-in releases the client's leg. */
KM_RESULT km_body_hold(km_leg **client, const km_head *request, km_share *share, km_body_held_fn *on_held,
                       km_error *err);
/* The same for its start: `on_piece` sees each piece until it calls km_body_hold_no_more, and what comes
 * after those is passed on as it is read. `on_held` follows only if the body ends before that call. */
void km_body_hold_start(km_leg **client, const km_head *request, km_share *share, km_body_held_fn *on_piece,
                        km_body_held_fn *on_held);
void km_body_hold_no_more(km_leg *stand_in);
/* Throws the body away. If more of it is to come, returns true, and defers `then` once none is. */
bool km_body_discard(km_leg *stand_in, km_job *then);
/* Shows each piece to `on_piece` as it comes, so that work on a large body need not be done in one turn. */
void km_body_watch(km_leg *stand_in, km_body_held_fn *on_piece);
/* Is it a stand-in that has the whole body, for now? `body` is valid until it is read or released. */
bool km_body_is_held(km_leg *client, km_slice *body);
/* That body, to be shortened in place; NULL if it is not held. */
km_buffer *km_body_buffer(km_leg *client);
/* Takes over `body`, to give in the place of the one that is held. */
void km_body_replace(km_leg *stand_in, km_buffer *body);
