/* Opens a TCP connection to the first of several addresses that answers (RFC 8305). */
#pragma once

#include "proxy/wire/addresses.h"
#include "proxy/wire/stream.h"

typedef struct km_dial km_dial;

typedef struct {
    /* One of the two is called, once, and the dial is then gone. The stream needs an owner at once. */
    void (*on_connected)(void *owner, km_stream *stream, const km_address *address);
    void (*on_failed)(void *owner, const km_error *err);
} km_dial_events;

/* A cloud metadata address is never dialled, whoever asks. */
km_dial *km_dial_start(km_share *share, const km_addresses *addresses, uint16_t port,
                       const km_dial_events *events, void *owner);
void km_dial_cancel(km_dial *dial);
