/* Serves HTTP/1 to a client, one request at a time. */
#pragma once

#include "proxy/wire/leg.h"
#include "proxy/wire/stream.h"

/* Takes over the stream. */
km_server *km_h1_serve(km_stream *stream, const km_server_events *events, void *owner);
/* The same, but the connection ends with its first response. */
km_server *km_h1_serve_once(km_stream *stream, const km_server_events *events, void *owner);
