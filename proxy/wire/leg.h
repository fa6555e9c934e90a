/* One side of one exchange: it receives one message and sends the other, in any HTTP version. */
#pragma once

#include "base/status.h"
#include "proxy/wire/http.h"

typedef struct km_leg km_leg;
struct km_stream;

/* What is passed is valid during the call, and may be changed by it. */
typedef struct {
    void (*on_head)(void *user, km_head *response); /* upstream legs only; interim responses too */
    void (*on_body)(void *user, km_slice data);
    void (*on_end)(void *user, km_ending *ending); /* only after a head that has a body */
    void (*on_drain)(void *user);
    /* Nothing more will be received. A client's leg can still send a refusal, unless the code is
     * KM_E_SYSTEM. Any other leg must be released in this call. */
    void (*on_error)(void *user, const km_error *err);
} km_leg_events;

/* None of these calls an event before it returns. */
typedef struct {
    void (*send_head)(km_leg *leg, const km_head *head);
    void (*send_body)(km_leg *leg, km_slice data);
    void (*send_end)(km_leg *leg, const km_ending *ending);
    bool (*is_full)(km_leg *leg); /* if so, `on_drain` follows */
    void (*set_reading)(km_leg *leg, bool is_reading);
    /* No event follows. A message that was left unfinished is broken off so that its receiver can tell. */
    void (*release)(km_leg *leg);
} km_leg_ops;

struct km_leg {
    const km_leg_ops *ops;
    const km_leg_events *events;
    void *user;
    bool is_last; /* set by the user of an HTTP/1 upstream leg: its connection is not to be used again */
    /* Of an upstream leg, to tell whether a request that failed may be sent again: */
    bool was_reused;         /* the origin may have closed the connection just before it */
    bool was_unanswered;     /* nothing of a response had come */
    bool may_go_unprocessed; /* the protocol can vouch for the next */
    bool was_unprocessed;    /* the origin has not acted on it */
    bool needs_http1;        /* and wants it in HTTP/1.1 */
};

/* A client's connection, as its owner sees it. */
typedef struct {
    /* The leg is not yet reading, and `request` lives until it is released. With a `fault` the request was
     * malformed and is empty: the leg is there to send the refusal. */
    void (*on_request)(void *owner, km_leg *client, km_head *request, const km_error *fault);
    /* The client broke the protocol or a limit, in a way that belongs to no request. */
    void (*on_fault)(void *owner, const km_error *fault);
    /* Every leg has been released, and the server is gone. */
    void (*on_close)(void *owner);
    /* May be NULL. If set, an HTTP/1 server reads one request only. When another begins to arrive, the owner
     * gets the stream, which has left its share, and then `on_close`. */
    void (*on_next_request)(void *owner, struct km_stream *stream);
} km_server_events;

/* While a server winds up, how long a client has to begin its first request, or a further one. */
enum { KM_FIRST_CALL_MS = 10000, KM_LAST_CALL_MS = 1000 };

typedef struct km_server km_server;
struct km_server {
    /* Fails the open legs and calls `on_close`, before it returns. */
    void (*abort)(km_server *server, const km_error *why);
    /* Is it still passing on bytes that their sender takes as delivered? May be NULL. */
    bool (*is_delivering)(const km_server *server);
    /* Ends the connection soon, in a way that loses no request. May be NULL. */
    void (*wind_up)(km_server *server);
};
