/* Serves HTTP/2 to a client. Each stream is a request of its own. */
#pragma once

#include "proxy/wire/leg.h"
#include "proxy/wire/stream.h"

/* Takes over the stream. */
km_server *km_h2_serve(km_stream *stream, const km_server_events *events, void *owner);
