/* The launcher's end of the control socket: requests, the proxy's events, and the end of both helpers. */
#pragma once

#include "base/control/message.h"

enum { KM_NO_TIMEOUT = -1 };

typedef struct {
    int socket;
    km_inbox inbox;
    json_int_t last_id;
    bool has_served;  /* it has granted a request */
    bool is_broken;   /* nothing more can be asked */
    char *end_reason; /* NULL until the proxy ends the run */
} km_proxy_link;

/* Sends `op` with the members of `request`, which it takes over, and waits for the reply. A refusal is a
 * failure with the proxy's message. `fds` may be NULL. */
KM_RESULT km_proxy_ask(km_proxy_link *link, const char *op, json_t *request, const km_fds *fds,
                       int timeout_ms, json_t **reply, km_error *err);
/* Acts on the events that have arrived, without waiting. Fails if the proxy is gone. */
KM_RESULT km_proxy_hear(km_proxy_link *link, km_error *err);
/* Closes the socket, at which the proxy and the keeper exit, and waits a moment to reap them. */
void km_proxy_close(km_proxy_link *link);
