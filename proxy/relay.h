/* Relays a connection that a `tcp` or `tls` rule allows, unread, and counts its bytes. */
#pragma once

#include "proxy/client.h"

/* Takes over the stream and writes all of the connection's records. `client` must outlive it. Of the events,
 * only `on_close` is used. */
km_server *km_relay_serve(const km_client *client, km_stream *stream, const km_verdict *verdict,
                          const km_server_events *events, void *owner);
/* After a reload: cuts it unless the rules in force allow it too. */
void km_relay_review(km_server *server);
