/* The inside of a relay, shared by relay.c (its bytes) and relay_decide.c (its way from a verdict to the
 * origin). */
#pragma once

#include "proxy/approvals/approval.h"
#include "proxy/relay.h"
#include "proxy/route.h"

typedef struct km_relay_side {
    struct km_relay *relay;
    km_stream *stream;
    struct km_relay_side *other;
    uint64_t bytes; /* that came from it */
    bool has_ended;
} km_relay_side;

typedef struct km_relay {
    km_server base;
    const km_client *client;
    const km_server_events *events;
    void *owner;
    const char *protocol;
    uint64_t started_ms;

    km_verdict verdict;
    km_approval approval;
    km_receipt receipt; /* its job also resumes the search for a way */
    km_route route;
    km_tunnel *tunnel;
    km_relay_side inner, outer;
    km_job thaw_job;
} km_relay;

/* relay.c */
/* Takes over the stream to the origin, and lets bytes pass. */
void km_relay_join(km_relay *self, km_stream *origin);
/* `cause` is NULL if both sides ended in order. Otherwise both are reset, as one of them was. */
void km_relay_finish(km_relay *self, const char *cause);

/* relay_decide.c */
void km_relay_begin(km_relay *self);
