/* A connection to an origin, as the pool sees it, in any HTTP version. */
#pragma once

#include "base/address.h"
#include "proxy/wire/leg.h"

typedef struct km_link km_link;

typedef enum {
    KM_LINK_BUSY, /* it can take no request now */
    KM_LINK_OPEN, /* it can take one, and carries others */
    KM_LINK_IDLE,
    KM_LINK_DOUBTFUL, /* idle, but it takes no request until it shows that it is alive */
    KM_LINK_GONE,
} km_link_state;

enum { KM_LINK_IDLE_MS = 30000 };

struct km_link {
    /* Set by the protocol. The leg is reading. Only an idle link is closed. */
    km_leg *(*open_leg)(km_link *link);
    void (*close)(km_link *link);
    size_t capacity; /* how many requests it takes at once; 0 until the origin has said */

    /* Set by the pool. */
    void (*on_state)(km_link *link, km_link_state state);
    struct km_origin_entry *origin;
    km_address address;
    km_link_state state;
    bool is_awaited;
    km_link *prev, *next;           /* among the origin's links that can take a request */
    km_link *prev_idle, *next_idle; /* among all idle links */
};
