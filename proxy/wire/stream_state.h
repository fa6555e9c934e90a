/* The inside of a stream, shared by stream.c (its life) and the stream_*.c files. */
#pragma once

#include "proxy/wire/cipher.h"
#include "proxy/wire/stream.h"

typedef enum {
    KM_STREAM_CONNECTING,
    KM_STREAM_STARTING_TLS, /* asked for; begins once the owner's callback has returned */
    KM_STREAM_HANDSHAKING,
    KM_STREAM_OPEN,
    KM_STREAM_CLOSED,
} km_stream_stage;

typedef enum { KM_OUTPUT_OPEN, KM_OUTPUT_ENDING, KM_OUTPUT_ENDED, KM_OUTPUT_BROKEN } km_output_state;

struct km_stream {
    km_share *share;
    km_stream *prev, *next;
    size_t charged;

    int fd;
    bool is_accepted;
    km_stream_stage stage;
    km_watch *watch;
    km_timer *timer;
    km_cipher cipher;
    km_job read_job, offer_job, settle_job;

    const km_stream_events *events;
    void *owner;
    bool is_lingering; /* closed by its owner, and seeing its last bytes out */

    km_buffer unread;
    bool is_paused, is_probed;
    uint64_t offer_turn;
    unsigned offers_this_turn;
    bool has_eof, is_eof_confirmed, is_eof_told;
    const char *failure;
    bool is_failure_told;

    km_buffer unsealed, unsent; /* before and after encryption */
    size_t handshake_bytes, provoked_bytes;
    km_output_state output;
    bool owes_drain;
};

static inline void km_stream_defer_settle(km_stream *stream) {
    if (stream->stage != KM_STREAM_CLOSED)
        km_defer(stream->share->loop, KM_PHASE_SEND, &stream->settle_job);
}

static inline void km_stream_defer_offer(km_stream *stream) {
    if (stream->stage != KM_STREAM_CLOSED)
        km_defer(stream->share->loop, KM_PHASE_WORK, &stream->offer_job);
}

/* Reads the socket once and tells the owner. */
void km_stream_receive(km_stream *stream);
/* Tells the owner whatever is waiting: data, then the end or a failure. */
void km_stream_offer(km_stream *stream);
/* Keeps the first cause, for the next offer. */
void km_stream_fail(km_stream *stream, const char *cause);

/* Encrypts, and sends as much as the socket takes. */
void km_stream_flush(km_stream *stream);
