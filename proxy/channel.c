#include "proxy/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/memory.h"

#define FREE_BYTES KM_KIB(64)

struct km_channel {
    int socket;
    km_watch *watch;
    const km_channel_events *events;
    void *owner;
    km_inbox inbox;
    km_buffer unsent;
    km_stake room;
    size_t max_bytes, expected_fds;
};

static void trim(km_buffer *buffer) {
    if (km_buffer_len(buffer) == 0)
        km_buffer_drop(buffer);
}

static bool has_room(km_channel *channel) {
    trim(&channel->inbox.bytes);
    trim(&channel->unsent);
    size_t held = channel->inbox.bytes.capacity + channel->unsent.capacity;
    return km_stake_try_hold(&channel->room, held > FREE_BYTES ? held : 0);
}

/* A peer that doesn't read its replies isn't heard either, which bounds what is kept for it. */
static void flush(km_channel *channel) {
    ssize_t sent = km_socket_send(channel->socket, km_buffer_slice(&channel->unsent), NULL);
    if (sent >= 0)
        km_buffer_consume(&channel->unsent, (size_t)sent);
    else if (errno != EAGAIN)
        km_buffer_clear(&channel->unsent); /* the next read finds that the peer has gone */
    if (!has_room(channel)) {              /* and so it does after this */
        shutdown(channel->socket, SHUT_RDWR);
        km_buffer_drop(&channel->unsent);
    }
    km_watch_set(channel->watch, km_buffer_len(&channel->unsent) > 0 ? UV_WRITABLE : UV_READABLE);
}

static KM_RESULT receive(km_channel *channel, km_error *err) {
    KM_TRY(km_inbox_fill(&channel->inbox, channel->socket, err));
    for (;;) {
        KM_AUTO(km_json_drop) json_t *message = NULL;
        KM_TRY(km_inbox_take(&channel->inbox, &message, err));
        if (message == NULL)
            break;
        channel->events->on_message(channel->owner, message, &channel->inbox.fds);
    }
    if (channel->inbox.fds.count > channel->expected_fds)
        km_fds_drop(&channel->inbox.fds);
    return channel->inbox.searched <= channel->max_bytes && has_room(channel)
               ? KM_OK
               : km_fail(err, KM_E_RATE_LIMITED, "there is no room for the message");
}

static void on_ready(void *owner, int events) {
    km_channel *channel = owner;
    km_error err;
    if (events & UV_WRITABLE)
        flush(channel);
    else if (km_failed(receive(channel, &err)))
        channel->events->on_closed(channel->owner);
}

KM_RESULT km_channel_new(km_loop *loop, int socket, const km_channel_events *events, void *owner,
                         km_channel **out, km_error *err) {
    km_channel *channel = KM_NEW(km_channel);
    *channel =
        (km_channel){.socket = socket, .events = events, .owner = owner, .max_bytes = KM_CONTROL_MAX_BYTES};
    channel->watch = km_watch_new(loop, socket, on_ready, channel);
    if (channel->watch == NULL) {
        free(channel);
        return km_fail_errno(err, "cannot watch the control socket");
    }
    km_watch_set(channel->watch, UV_READABLE);
    *out = channel;
    return KM_OK;
}

void km_channel_free(km_channel *channel) {
    km_watch_free(channel->watch);
    km_fd_drop(&channel->socket);
    km_inbox_drop(&channel->inbox);
    km_buffer_drop(&channel->unsent);
    km_stake_close(&channel->room);
    free(channel);
}

km_stake *km_channel_room(km_channel *channel) {
    return &channel->room;
}

void km_channel_limit(km_channel *channel, size_t max_bytes) {
    channel->max_bytes = max_bytes;
}

void km_channel_expect_fds(km_channel *channel, size_t count) {
    channel->expected_fds = count;
    km_socket_welcome_fds(channel->socket, count > 0);
}

void km_channel_send(km_channel *channel, json_t *message) {
    if (channel != NULL) {
        km_message_encode(km_must(message), &channel->unsent);
        flush(channel);
    }
    json_decref(message);
}
