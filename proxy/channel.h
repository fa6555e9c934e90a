/* Control messages on the worker's loop. */
#pragma once

#include "base/control/message.h"
#include "proxy/wire/commons.h"
#include "proxy/wire/loop.h"

typedef struct km_channel km_channel;

typedef struct {
    /* `fds` are those that have come so far; take what belongs to the message. Must not free the channel. */
    void (*on_message)(void *owner, const json_t *message, km_fds *fds);
    /* The peer has gone or broken the framing. The owner must free the channel. */
    void (*on_closed)(void *owner);
} km_channel_events;

/* Takes over the socket on success. */
KM_RESULT km_channel_new(km_loop *loop, int socket, const km_channel_events *events, void *owner,
                         km_channel **out, km_error *err);
void km_channel_free(km_channel *channel);
/* Where it gets the room for messages of over 64 KiB. If there is none, it closes. */
km_stake *km_channel_room(km_channel *channel);
/* It closes once more than this has come of one message. At first the limit is the protocol's. */
void km_channel_limit(km_channel *channel, size_t max_bytes);
/* How many descriptors may wait for the end of their message; at first, none. Any more are closed. */
void km_channel_expect_fds(km_channel *channel, size_t count);
/* Takes over `message`. `channel` is NULL if it has closed. */
void km_channel_send(km_channel *channel, json_t *message);
