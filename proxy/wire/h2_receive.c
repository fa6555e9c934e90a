/* What nghttp2 reports of the frames that arrive. */
#include "proxy/wire/h2_state.h"

static void fail_malformed(km_h2_stream *stream, km_code code, const char *cause) {
    if (stream->session->side->is_server)
        km_h2_stream_fail(stream, code, "the request is malformed: %s", cause);
    else
        km_h2_stream_fail(stream, KM_E_UPSTREAM_PROTOCOL, "the origin's response is malformed: %s", cause);
}

static int on_begin_frame(nghttp2_session *engine, const nghttp2_frame_hd *header, void *owner) {
    (void)engine;
    km_h2_session *session = owner;
    session->is_in_head = session->is_in_head && header->type == NGHTTP2_CONTINUATION;
    return 0;
}

static int on_begin_headers(nghttp2_session *engine, const nghttp2_frame *frame, void *owner) {
    km_h2_session *session = owner;
    session->is_in_head = true;
    session->has_head_deadline = false;
    if (session->socket == NULL || !session->side->is_server || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    km_h2_stream *stream = km_h2_stream_new(session);
    stream->id = frame->hd.stream_id;
    return nghttp2_session_set_stream_user_data(engine, stream->id, stream);
}

static km_h2_block *open_block(km_h2_stream *stream) {
    return stream->has_head ? &stream->trailer_block : &stream->head_block;
}

static int on_header(nghttp2_session *engine, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags, void *owner) {
    (void)engine, (void)flags;
    km_h2_stream *stream = km_h2_stream_find(owner, frame->hd.stream_id);
    if (stream == NULL)
        return 0;
    /* A few bytes of HPACK can stand for a whole head, so a spent budget must stop them here. */
    if (km_share_is_overdrawn(stream->session->share) && stream->session->side->is_server)
        km_h2_stream_fail(stream, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON);
    if (stream->failure == NULL)
        km_h2_block_add(open_block(stream), (km_slice){(const char *)name, name_len},
                        (km_slice){(const char *)value, value_len});
    km_h2_stream_charge(stream);
    return 0;
}

static int on_invalid_header(nghttp2_session *engine, const nghttp2_frame *frame, const uint8_t *name,
                             size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
                             void *owner) {
    (void)engine, (void)name, (void)name_len, (void)value, (void)value_len, (void)flags;
    km_h2_stream *stream = km_h2_stream_find(owner, frame->hd.stream_id);
    if (stream != NULL)
        open_block(stream)->has_invalid_field = true;
    return 0;
}

static void finish_block(km_h2_stream *stream) {
    km_error fault;
    bool is_head = !stream->has_head;
    if (stream->failure == NULL &&
        km_failed(is_head ? km_h2_block_head(&stream->head_block, &stream->head, &fault)
                          : km_h2_block_trailers(&stream->trailer_block, &stream->ending.trailers, &fault)))
        fail_malformed(stream, fault.code, fault.reason);
    if (is_head)
        stream->session->side->on_head(stream);
}

static void note_terms(km_h2_session *session, const nghttp2_frame *frame) {
    session->has_settings = session->has_settings || frame->hd.type == NGHTTP2_SETTINGS;
    session->has_goaway = session->has_goaway || frame->hd.type == NGHTTP2_GOAWAY;
    session->awaits_ping = session->awaits_ping && frame->hd.type != NGHTTP2_PING;
    if (session->socket != NULL && session->side->on_terms != NULL)
        session->side->on_terms(session);
}

static int on_frame(nghttp2_session *engine, const nghttp2_frame *frame, void *owner) {
    (void)engine;
    km_h2_session *session = owner;
    uint8_t type = frame->hd.type;
    session->is_in_head = false;
    if (type == NGHTTP2_SETTINGS || type == NGHTTP2_GOAWAY || type == NGHTTP2_PING)
        note_terms(session, frame);
    km_h2_stream *stream = km_h2_stream_find(session, frame->hd.stream_id);
    if (stream == NULL || (type != NGHTTP2_HEADERS && type != NGHTTP2_DATA))
        return 0;
    stream->has_peer_ended = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (type == NGHTTP2_HEADERS)
        finish_block(stream);
    stream->has_end = stream->has_peer_ended && stream->failure == NULL;
    km_h2_stream_defer(stream);
    return 0;
}

/* nghttp2 resets the stream, or ends the connection, by itself. */
static int on_invalid_frame(nghttp2_session *engine, const nghttp2_frame *frame, int cause, void *owner) {
    (void)engine;
    km_h2_session *session = owner;
    session->is_in_head = false;
    km_h2_stream *stream = km_h2_stream_find(session, frame->hd.stream_id);
    if (stream != NULL) {
        fail_malformed(stream, KM_E_BAD_REQUEST, nghttp2_strerror(cause));
        if (!stream->has_head)
            session->side->on_head(stream);
    } else if (cause == NGHTTP2_ERR_REFUSED_STREAM && session->socket != NULL &&
               session->side->on_fault != NULL) {
        km_error fault;
        km_error_set(&fault, KM_E_RATE_LIMITED, "the connection is at its limit of %d streams",
                     KM_H2_MAX_STREAMS);
        session->side->on_fault(session, &fault);
    }
    return 0;
}

static void check_chunk(km_h2_stream *stream, size_t len) {
    const km_h2_session *session = stream->session;
    stream->received_bytes += len;
    /* nghttp2 checks this too. Were it ever to slip, the surplus would be a request of its own in HTTP/1.1.
     */
    if (stream->head.has_length && stream->received_bytes > stream->head.length)
        fail_malformed(stream, KM_E_BAD_REQUEST, "its body is longer than its Content-Length");
    if (session->side->is_server && !stream->is_reading && km_share_is_overdrawn(session->share))
        km_h2_stream_fail(stream, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON);
}

static int on_chunk(nghttp2_session *engine, uint8_t flags, int32_t id, const uint8_t *data, size_t len,
                    void *owner) {
    (void)flags;
    km_h2_stream *stream = km_h2_stream_find(owner, id);
    if (stream != NULL)
        check_chunk(stream, len);
    if (stream == NULL || stream->failure != NULL || !(stream->is_lent || stream->is_due))
        return nghttp2_session_consume(engine, id, len);
    stream->unread.is_sensitive = !stream->session->side->is_server;
    km_buffer_add(&stream->unread, (km_slice){(const char *)data, len});
    stream->session->unread_bytes += len;
    km_h2_stream_charge(stream);
    km_h2_stream_defer(stream);
    return nghttp2_session_consume_connection(engine, len);
}

static int on_stream_close(nghttp2_session *engine, int32_t id, uint32_t error_code, void *owner) {
    (void)engine;
    km_h2_stream *stream = km_h2_stream_find(owner, id);
    if (stream == NULL)
        return 0;
    const char *name = nghttp2_http2_strerror(error_code);
    stream->leg.needs_http1 = error_code == NGHTTP2_HTTP_1_1_REQUIRED;
    stream->leg.was_unprocessed = error_code == NGHTTP2_REFUSED_STREAM || stream->leg.needs_http1;
    stream->leg.was_unanswered =
        stream->leg.was_unanswered && stream->leg.was_unprocessed;    /* a reset is an answer */
    if (stream->is_reset_here && (stream->is_lent || stream->is_due)) /* by nghttp2, which names no cause */
        fail_malformed(stream, KM_E_BAD_REQUEST,
                       "its frames break the rules of HTTP/2, or its Content-Length");
    else if (stream->is_lent && stream->has_end && stream->has_sent_end && error_code == NGHTTP2_NO_ERROR)
        stream->is_failure_told = true; /* it ended well, whatever becomes of the connection */
    else if (stream->session->side->is_server && (stream->is_lent || stream->is_due))
        km_h2_stream_fail(stream, KM_E_SYSTEM, "the client reset the stream: %s", name);
    else if (stream->is_lent)
        km_h2_stream_fail(stream, KM_E_UPSTREAM_PROTOCOL, "the origin reset the stream: %s", name);
    km_h2_stream_mark_closed(stream);
    return 0;
}

void km_h2_set_receiving_callbacks(nghttp2_session_callbacks *callbacks) {
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_begin_frame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_chunk);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
}
