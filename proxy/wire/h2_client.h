/* Speaks HTTP/2 to an origin, many requests at a time. */
#pragma once

#include "proxy/wire/link.h"
#include "proxy/wire/stream.h"

/* Takes over the stream. */
km_link *km_h2_link_new(km_stream *stream);
