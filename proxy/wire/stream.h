/* A TCP connection, in TLS or plain, with back-pressure both ways. */
#pragma once

#include <openssl/types.h>

#include "base/address.h"
#include "base/buffer.h"
#include "proxy/wire/share.h"

/* `on_error` is required; `on_data` once the stream is ready; `on_ready` and `on_deadline` if they are due.
 */
typedef struct {
    /* The connection, or the TLS handshake, is complete. */
    void (*on_ready)(void *owner);
    /* Returns how much it took. The rest is offered again: at once, or with more if it took nothing. */
    size_t (*on_data)(void *owner, km_slice data);
    /* The peer will send no more. Unconfirmed means TLS without its closing alert. Unset, it is an error. */
    void (*on_eof)(void *owner, bool is_confirmed);
    /* A stream that was full has room. */
    void (*on_drain)(void *owner);
    void (*on_deadline)(void *owner);
    /* Comes after any data that arrived before it. The owner must close the stream. */
    void (*on_error)(void *owner, const char *cause);
} km_stream_events;

typedef enum {
    KM_CLOSE_NOW,   /* drops unsent data */
    KM_CLOSE_FLUSH, /* sends what fits */
    KM_CLOSE_RESET, /* sends what fits, then a TCP reset */
    KM_CLOSE_CLEAN, /* sends everything, and waits for the peer to close so that no reset overtakes it */
    KM_CLOSE_CUT,   /* the same without TLS's closing alert, which shows that something is missing */
} km_close_mode;

/* Takes over an accepted socket, also when it fails. Both return NULL with errno set. */
km_stream *km_stream_accept(km_share *share, int fd);
km_stream *km_stream_connect(km_share *share, const km_address *address, uint16_t port);
/* Hands the stream to a new owner, unpaused and with no deadline. A failure is told to it again. */
void km_stream_own(km_stream *stream, const km_stream_events *events, void *owner);
/* No event follows, and the pointer must not be used again. */
void km_stream_close(km_stream *stream, km_close_mode mode);
/* Closes those of the share's streams that were left to close by themselves. */
void km_stream_close_all(km_share *share);
/* Closes the oldest of those that were left to close by themselves, if there is one. */
void km_stream_close_lingerer(km_share *share);
/* Closes the sockets that were kept when the share was cut off. */
void km_stream_close_silent(km_share *share);
/* Is one that closes by itself still sending to an origin? */
bool km_stream_any_closing_upstream(const km_share *share);

/* Takes an open stream off its loop and out of its share, with its TLS state and what it has not yet offered
 * or sent. Not from one of its own events. It may then pass to another thread, for one of the next two. */
void km_stream_leave(km_stream *stream);
/* It needs an owner at once. False, with errno set, if it could not be watched and is gone. */
bool km_stream_join(km_stream *stream, km_share *share);
void km_stream_discard(km_stream *stream);

km_share *km_stream_share(const km_stream *stream);
/* Takes over `ssl`. Data that was offered and not taken is the start of the handshake. Output that was added
 * before goes out plain. */
void km_stream_start_tls(km_stream *stream, SSL *ssl);
/* NULL for a plain stream. */
SSL *km_stream_tls(const km_stream *stream);

/* Add to this to send; it goes out when the turn ends. Set `is_sensitive` on it before adding a key. */
km_buffer *km_stream_output(km_stream *stream);
/* Writers should wait for `on_drain`. */
bool km_stream_is_full(km_stream *stream);
bool km_stream_has_unsent(const km_stream *stream);
/* Sends everything and then closes this direction only. */
void km_stream_end(km_stream *stream, bool is_confirmed);

void km_stream_set_reading(km_stream *stream, bool is_reading);
/* In both directions, as far as is known. */
bool km_stream_is_open(const km_stream *stream);
/* Has the peer closed its side? It asks the kernel, so it knows even while what came before is unread. */
bool km_stream_has_hung_up(const km_stream *stream);
/* For a client on another machine, which may vanish without a word. */
void km_stream_probe(km_stream *stream);
/* 0 clears it. */
void km_stream_set_deadline(km_stream *stream, uint64_t after_ms);
