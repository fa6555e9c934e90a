/* Scripted users of legs. They keep to leg.h, and require that the legs do.
 *
 * A step is a leg's number and any number of calls. A call that leg.h does not allow just then is left out.
 * With n for the number, the calls are made inside the next event, on that event's leg.
 *
 *   h KIND   send a response's head     r  read      f  ask whether it is full
 *   b SIZE   send some body             p  pause     x  release
 *   e KIND   send the end */
#pragma once

#include "proxy/wire/leg.h"

/* `request` is empty if it was malformed. */
void users_take_request(km_leg *client, const km_head *request, bool is_malformed);
/* Sends a request of the given kind. */
void users_send_request(km_leg *upstream, uint8_t kind);
size_t users_count(void);
/* Is one of them in a call, during which no event may come? */
bool users_are_calling(void);

void users_play(km_slice step);
/* From now on every leg reads. */
void users_read_on(void);
/* With the peer gone, none may still be waiting for it. Releases every leg. */
void users_finish(void);
