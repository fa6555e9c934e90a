/* An HTTP/2 connection and its streams, as far as they are alike towards clients and towards origins.
 * h2_server.c and h2_client.c add what is particular to their side. */
#pragma once

#include "proxy/wire/h2_head.h"
#include "proxy/wire/leg.h"
#include "proxy/wire/stream.h"

enum { KM_H2_MAX_STREAMS = 256 };

typedef struct km_h2_session km_h2_session;
typedef struct km_h2_stream km_h2_stream;

typedef struct {
    bool is_server;
    /* A stream's window starts at the first and grows, while its reader keeps up, to the second. */
    int32_t first_window, max_window;
    const km_leg_ops *leg_ops;
    /* The stream's `head_block` is complete. */
    void (*on_head)(km_h2_stream *stream);
    /* The stream's job: passes on what has arrived. */
    void (*run_stream)(km_h2_stream *stream);
    /* Settings, a PING or a GOAWAY arrived. May be NULL. */
    void (*on_terms)(km_h2_session *session);
    /* The peer broke the protocol or a limit, in a way that belongs to no request. May be NULL. */
    void (*on_fault)(km_h2_session *session, const km_error *fault);
    void (*on_deadline)(km_h2_session *session);
    /* The socket has been closed, and each stream marked so. May be NULL. */
    void (*on_disconnect)(km_h2_session *session);
    /* No stream is left either. It must free the memory that holds the session. */
    void (*on_gone)(km_h2_session *session);
} km_h2_side;

struct km_h2_session {
    const km_h2_side *side;
    km_share *share;
    km_stream *socket; /* NULL once closed */
    nghttp2_session *engine;
    size_t engine_bytes, charged;
    km_job send_job, room_job;

    km_h2_stream *streams;
    size_t lent_count;
    size_t unread_bytes; /* of all streams */
    bool has_settings, has_goaway, awaits_ping;
    bool is_in_head, has_head_deadline;
    bool has_unsent_key;
    bool must_close;
};

struct km_h2_stream {
    km_leg leg;
    km_h2_session *session;
    km_h2_stream *prev, *next;
    km_job job;
    km_timer *linger; /* while a client that has its answer may still be sending */
    size_t charged;
    int32_t id; /* 0 until a request is submitted */

    /* It is freed when nghttp2 has closed it, and its leg is neither in use nor due to be. */
    bool is_closed, is_lent, is_due;
    bool is_reset_here;
    km_error *failure; /* why it broke; told once */
    bool is_failure_told;

    km_h2_block head_block, trailer_block;
    km_head head;
    km_ending ending;
    bool has_head, is_head_malformed, answers_head;
    km_buffer unread;
    uint64_t received_bytes;
    int32_t window;
    size_t bytes_at_this_window;
    bool has_peer_ended, has_end; /* the second only if nothing was wrong before it */
    bool is_reading, is_end_told;

    km_buffer unsent;
    km_field_store unsent_trailers;
    km_fields unsent_trailer_fields;
    unsigned interim_count;
    bool has_sent_head, has_sent_end; /* given by the leg's user */
    bool is_head_out, is_end_out;     /* written by nghttp2 */
    bool is_aborting, owes_drain;
};

static inline km_h2_stream *km_h2_stream_of(km_leg *leg) {
    return KM_OWNER(leg, km_h2_stream, leg);
}

/* h2_session.c */
/* Takes over the socket. `session` is zeroed, and must not move. */
void km_h2_session_open(km_h2_session *session, const km_h2_side *side, km_stream *socket);
/* Streams that are unfinished fail with `why`. */
void km_h2_session_disconnect(km_h2_session *session, km_close_mode mode, const km_error *why);
void km_h2_session_defer_send(km_h2_session *session);
/* Call when streams have let go of memory. */
void km_h2_session_review(km_h2_session *session);

/* h2_stream.c */
km_h2_stream *km_h2_stream_new(km_h2_session *session);
/* NULL if it has been closed. */
km_h2_stream *km_h2_stream_find(const km_h2_session *session, int32_t id);
void km_h2_stream_defer(km_h2_stream *stream);
void km_h2_stream_charge(km_h2_stream *stream);
/* Keeps the first failure, for the stream's job to tell. */
void km_h2_stream_fail(km_h2_stream *stream, km_code code, const char *format, ...) KM_PRINTF(3, 4);
void km_h2_stream_tell_failure(km_h2_stream *stream);
void km_h2_stream_reset(km_h2_stream *stream, uint32_t error_code);
void km_h2_stream_mark_closed(km_h2_stream *stream);
void km_h2_stream_lend(km_h2_stream *stream);
void km_h2_stream_take_back(km_h2_stream *stream);

/* h2_receive.c */
void km_h2_set_receiving_callbacks(nghttp2_session_callbacks *callbacks);

/* h2_deliver.c */
/* Passes on the body and its end while the leg is reading, and a drain that is due. */
void km_h2_stream_deliver(km_h2_stream *stream);
void km_h2_stream_discard_unread(km_h2_stream *stream);
void km_h2_set_reading(km_leg *leg, bool is_reading);

/* h2_send.c */
void km_h2_set_sending_callbacks(nghttp2_session_callbacks *callbacks);
void km_h2_send_head(km_leg *leg, const km_head *head);
void km_h2_send_body(km_leg *leg, km_slice data);
void km_h2_send_end(km_leg *leg, const km_ending *ending);
bool km_h2_is_full(km_leg *leg);
/* Resets the stream once what it was given has been sent. */
void km_h2_stream_abort(km_h2_stream *stream);
/* Once a released stream has sent everything, tells the peer that the rest of its message is not wanted. */
void km_h2_stream_stop_peer(km_h2_stream *stream);
