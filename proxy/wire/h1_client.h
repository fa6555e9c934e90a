/* Speaks HTTP/1.1 to an origin, one request at a time. */
#pragma once

#include "proxy/wire/link.h"
#include "proxy/wire/stream.h"

/* Takes over the stream. */
km_link *km_h1_link_new(km_stream *stream);
