/* DNS over TCP, one query at a time. */
#pragma once

#include "proxy/run.h"

/* Takes over the stream. Of the events, only `on_close` is used. */
km_server *km_dns_serve(km_run *run, km_stream *stream, const km_server_events *events, void *owner);
