/* The launcher's end of the control socket: requests, the proxy's events, and the end of both helpers. */
#pragma once

#include "base/control/message.h"

/* The second is for `start` and `finish`, during which signals are held. `open` may wait on a key's source.
 */
enum { KM_NO_TIMEOUT = -1, KM_REPLY_MS = 20000 };

/* Gets a reply or an event, borrowed. */
typedef void km_proxy_listener(void *owner, const json_t *message);

typedef struct {
    int socket;
    char *socket_path; /* the server's, for messages; NULL in a lone run */
    km_inbox inbox;
    json_int_t last_id, asked_id;
    bool has_served;  /* it has granted a request */
    bool is_broken;   /* nothing more can be asked */
    char *end_reason; /* NULL until the proxy ends the run */
    const char *end_cause;
    km_proxy_listener *on_event; /* for those that the link doesn't see to itself; may be NULL */
    void *event_owner;
    struct km_awaited *awaited;
} km_proxy_link;

/* Sends `op` with the members of `request`, which it takes over, and waits for the reply. A refusal is a
 * failure with the proxy's message. `fds` may be NULL. */
KM_RESULT km_proxy_ask(km_proxy_link *link, const char *op, json_t *request, const km_fds *fds,
                       int timeout_ms, json_t **reply, km_error *err);
/* The same without waiting. `on_reply` is NULL if the reply doesn't matter, and is never called if the proxy
 * is lost, which ends the run. Before its reply it may get the request's `held` event. */
void km_proxy_submit(km_proxy_link *link, const char *op, json_t *request, km_proxy_listener *on_reply,
                     void *owner);
/* No reply will reach `owner` any more. */
void km_proxy_forget(km_proxy_link *link, const void *owner);
/* Acts on the replies and events that have arrived, without waiting. Fails if the proxy is gone. */
KM_RESULT km_proxy_hear(km_proxy_link *link, km_error *err);
/* Closes the socket, at which the proxy and the keeper exit, and waits a moment to reap them. */
void km_proxy_close(km_proxy_link *link);

/* The `message` of an event or a failure, to be freed. */
char *km_proxy_message_of(const json_t *object);
/* The `cause` of an event, as a literal. */
const char *km_proxy_cause_of(const json_t *event);
