/* A fetch's own copy of its request, ready to send, in memory that is wiped. */
#pragma once

#include "proxy/fetch.h"

typedef struct {
    km_head head;
    km_slice body;
    km_slice secret; /* the name, with a NUL after it; may be empty */
    km_buffer texts; /* what the others point to */
} km_fetch_message;

void km_fetch_message_make(const km_fetch_request *request, km_fetch_message *message);
/* Opens a leg on the link, and hands it all of the request. */
km_leg *km_fetch_message_send(const km_fetch_message *message, km_link *link, const km_leg_events *events,
                              void *user);
void km_fetch_message_drop(km_fetch_message *message);
