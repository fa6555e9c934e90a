/* Passes an HTTP/2 stream's body to its reader. The window opens only as that takes it. */
#include "proxy/wire/h2_state.h"

#define PIECE_BYTES KM_KIB(32)

/* A distant origin needs a large window to be fast, but only a reader that keeps up earns one. */
static void grow_window(km_h2_stream *stream) {
    km_h2_session *session = stream->session;
    if (stream->bytes_at_this_window < (size_t)stream->window ||
        stream->window >= session->side->max_window || km_buffer_len(&stream->unread) > 0 ||
        km_share_is_tight(session->share))
        return;
    stream->window = KM_MIN(stream->window * 2, session->side->max_window);
    stream->bytes_at_this_window = 0;
    nghttp2_session_set_local_window_size(session->engine, NGHTTP2_FLAG_NONE, stream->id, stream->window);
}

static void consume(km_h2_stream *stream, size_t len) {
    km_h2_session *session = stream->session;
    km_buffer_pass(&stream->unread, len);
    session->unread_bytes -= len;
    stream->bytes_at_this_window += len;
    if (stream->is_closed || len == 0)
        return;
    nghttp2_session_consume_stream(session->engine, stream->id, len);
    km_h2_session_defer_send(session);
}

void km_h2_stream_discard_unread(km_h2_stream *stream) {
    consume(stream, km_buffer_len(&stream->unread));
}

static void deliver_body(km_h2_stream *stream) {
    while (stream->is_lent && stream->is_reading && km_buffer_len(&stream->unread) > 0) {
        km_slice piece = km_slice_take(km_buffer_slice(&stream->unread), PIECE_BYTES);
        consume(stream, piece.len); /* its bytes stay in place until the stream is next charged */
        stream->leg.events->on_body(stream->leg.user, piece);
    }
    if (!stream->is_lent)
        return;
    if (!stream->is_closed && !stream->has_end)
        grow_window(stream);
    km_h2_stream_charge(stream);
    km_h2_session_review(stream->session);
}

void km_h2_stream_deliver(km_h2_stream *stream) {
    deliver_body(stream);
    if (stream->is_lent && stream->is_reading && stream->has_end && stream->head.has_body &&
        !stream->is_end_told) {
        stream->is_end_told = true;
        stream->leg.events->on_end(stream->leg.user, &stream->ending);
    }
    if (stream->is_lent && stream->owes_drain && !km_h2_is_full(&stream->leg)) {
        stream->owes_drain = false;
        stream->leg.events->on_drain(stream->leg.user);
    }
}

void km_h2_set_reading(km_leg *leg, bool is_reading) {
    km_h2_stream *stream = km_h2_stream_of(leg);
    if (is_reading && !stream->is_reading)
        km_h2_stream_defer(stream);
    stream->is_reading = is_reading;
}
