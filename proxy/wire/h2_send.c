/* What leaves on an HTTP/2 stream. Its body waits here for the peer's window. */
#include "proxy/wire/h2_state.h"

enum { FRAME_HEADER_BYTES = 9, MAX_INTERIM_RESPONSES = 32, LINGER_MS = 3000 };

static int submit_trailers(km_h2_stream *stream) {
    km_h2_lines lines;
    km_h2_lines_of_trailers(stream->unsent_trailer_fields, &lines);
    return nghttp2_submit_trailer(stream->session->engine, stream->id, lines.items, lines.count);
}

static ssize_t on_body_wanted(nghttp2_session *engine, int32_t id, uint8_t *space, size_t size,
                              uint32_t *flags, nghttp2_data_source *source, void *owner) {
    (void)engine, (void)space, (void)source;
    km_h2_stream *stream = km_h2_stream_find(owner, id);
    size_t waiting = stream != NULL ? km_buffer_len(&stream->unsent) : 0;
    if (stream == NULL || (waiting == 0 && stream->is_aborting))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE; /* which resets the stream */
    if (waiting == 0 && !stream->has_sent_end)
        return NGHTTP2_ERR_DEFERRED;
    *flags = NGHTTP2_DATA_FLAG_NO_COPY;
    if (waiting > size || !stream->has_sent_end)
        return (ssize_t)KM_MIN(waiting, size);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (stream->unsent_trailer_fields.count > 0)
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    return stream->unsent_trailer_fields.count == 0 || submit_trailers(stream) == 0
               ? (ssize_t)waiting
               : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_send_data(nghttp2_session *engine, nghttp2_frame *frame, const uint8_t *frame_header,
                        size_t len, nghttp2_data_source *source, void *owner) {
    (void)engine, (void)source;
    km_h2_session *session = owner;
    km_h2_stream *stream = km_h2_stream_find(session, frame->hd.stream_id);
    if (stream == NULL)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    km_buffer *out = km_stream_output(session->socket);
    km_buffer_reserve(out, FRAME_HEADER_BYTES + len);
    km_buffer_add(out, (km_slice){(const char *)frame_header, FRAME_HEADER_BYTES});
    km_buffer_add(out, km_slice_take(km_buffer_slice(&stream->unsent), len));
    km_buffer_consume(&stream->unsent, len);
    km_h2_stream_charge(stream);
    if (stream->owes_drain)
        km_h2_stream_defer(stream);
    return km_stream_is_full(session->socket) ? NGHTTP2_ERR_PAUSE : 0;
}

static void note_goaway(km_h2_session *session, const nghttp2_goaway *goaway) {
    if (goaway->error_code == NGHTTP2_NO_ERROR || session->must_close)
        return;
    session->must_close = true;
    /* The debug data is nghttp2's own fixed text. Its limit on resets gives none. */
    km_slice cause = {(const char *)goaway->opaque_data, goaway->opaque_data_len};
    if (cause.len == 0)
        cause = km_slice_of(goaway->error_code == NGHTTP2_INTERNAL_ERROR
                                ? "too many streams were reset"
                                : nghttp2_http2_strerror(goaway->error_code));
    km_error fault;
    km_error_set(&fault, KM_E_BAD_REQUEST, "the HTTP/2 connection was closed: %.*s", KM_SLICE_ARGS(cause));
    if (session->side->on_fault != NULL)
        session->side->on_fault(session, &fault);
}

/* From here on the peer may have acted on a request, whatever becomes of the rest. */
static int on_frame_leaving(nghttp2_session *engine, const nghttp2_frame *frame, void *owner) {
    (void)engine;
    km_h2_stream *stream = km_h2_stream_find(owner, frame->hd.stream_id);
    if (stream != NULL && frame->hd.type == NGHTTP2_HEADERS)
        stream->is_head_out = true;
    if (frame->hd.type == NGHTTP2_GOAWAY)
        note_goaway(owner, &frame->goaway);
    return 0;
}

static int on_frame_sent(nghttp2_session *engine, const nghttp2_frame *frame, void *owner) {
    (void)engine;
    km_h2_stream *stream = km_h2_stream_find(owner, frame->hd.stream_id);
    if (stream == NULL)
        return 0;
    uint8_t type = frame->hd.type;
    stream->is_reset_here = stream->is_reset_here || type == NGHTTP2_RST_STREAM;
    stream->is_end_out = stream->is_end_out || ((type == NGHTTP2_HEADERS || type == NGHTTP2_DATA) &&
                                                (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0);
    if (type != NGHTTP2_RST_STREAM)
        km_h2_stream_stop_peer(stream);
    return 0;
}

static void on_linger_over(void *owner) {
    km_h2_stream_reset(owner, NGHTTP2_NO_ERROR);
}

/* A client gets a while to read its response first: curl takes a reset that comes with it for a failure. */
void km_h2_stream_stop_peer(km_h2_stream *stream) {
    if (stream->is_lent || stream->is_closed || !stream->is_end_out || stream->has_peer_ended)
        return;
    if (!stream->session->side->is_server) {
        km_h2_stream_reset(stream, NGHTTP2_CANCEL);
    } else if (stream->linger == NULL) {
        stream->linger = km_timer_new(stream->session->share->loop, on_linger_over, stream);
        km_timer_start(stream->linger, LINGER_MS);
    }
}

/* A request that never left, as after a GOAWAY, may have no stream in nghttp2 to be closed. */
static int on_frame_dropped(nghttp2_session *engine, const nghttp2_frame *frame, int cause, void *owner) {
    (void)engine;
    km_h2_session *session = owner;
    if (frame->hd.type != NGHTTP2_HEADERS || session->side->is_server)
        return 0;
    for (km_h2_stream *stream = session->streams; stream != NULL; stream = stream->next)
        if (stream->id == frame->hd.stream_id && !stream->is_head_out) {
            stream->leg.was_unprocessed = true;
            km_h2_stream_fail(stream, KM_E_UPSTREAM_PROTOCOL, "the request was not sent: %s",
                              nghttp2_strerror(cause));
            km_h2_stream_mark_closed(stream);
            break;
        }
    return 0;
}

void km_h2_set_sending_callbacks(nghttp2_session_callbacks *callbacks) {
    nghttp2_session_callbacks_set_send_data_callback(callbacks, on_send_data);
    nghttp2_session_callbacks_set_before_frame_send_callback(callbacks, on_frame_leaving);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_frame_dropped);
}

static int32_t submit_head(km_h2_stream *stream, const km_head *head, const km_h2_lines *lines) {
    nghttp2_session *engine = stream->session->engine;
    const nghttp2_data_provider provider = {.read_callback = on_body_wanted};
    const nghttp2_data_provider *body = head->has_body ? &provider : NULL;
    if (head->status == 0)
        return nghttp2_submit_request(engine, NULL, lines->items, lines->count, body, stream);
    if (!km_head_is_interim(head))
        return nghttp2_submit_response(engine, stream->id, lines->items, lines->count, body);
    if (++stream->interim_count > MAX_INTERIM_RESPONSES) /* no window holds these back */
        return 0;
    return nghttp2_submit_headers(engine, NGHTTP2_FLAG_NONE, stream->id, NULL, lines->items, lines->count,
                                  NULL);
}

void km_h2_send_head(km_leg *leg, const km_head *head) {
    km_h2_stream *stream = km_h2_stream_of(leg);
    km_h2_session *session = stream->session;
    stream->has_sent_head = !km_head_is_interim(head);
    stream->has_sent_end = stream->has_sent_head && !head->has_body;
    stream->answers_head = km_slice_eq(head->method, KM_SLICE("HEAD"));
    if (stream->is_closed)
        return;
    km_h2_lines lines;
    km_h2_lines_of_head(head, km_stream_tls(session->socket) != NULL, &lines);
    session->has_unsent_key = session->has_unsent_key || lines.is_sensitive;
    int32_t result = submit_head(stream, head, &lines);
    if (result < 0) { /* the connection has run out of stream ids */
        session->has_goaway = leg->was_unprocessed = true;
        km_h2_stream_fail(stream, KM_E_UPSTREAM_PROTOCOL, "HTTP/2 failed: %s", nghttp2_strerror(result));
    } else if (head->status == 0) {
        stream->id = result;
    }
    km_h2_session_defer_send(session);
}

static void resume_body(km_h2_stream *stream) {
    km_h2_stream_charge(stream);
    nghttp2_session_resume_data(stream->session->engine, stream->id); /* fails, harmlessly, unless it waits */
    km_h2_session_defer_send(stream->session);
}

void km_h2_send_body(km_leg *leg, km_slice data) {
    km_h2_stream *stream = km_h2_stream_of(leg);
    if (stream->is_closed)
        return;
    km_buffer_add(&stream->unsent, data);
    resume_body(stream);
}

void km_h2_stream_abort(km_h2_stream *stream) {
    stream->is_aborting = true;
    if (!stream->is_closed)
        resume_body(stream);
}

void km_h2_send_end(km_leg *leg, const km_ending *ending) {
    km_h2_stream *stream = km_h2_stream_of(leg);
    if (ending->is_unconfirmed) { /* HTTP/2 can't pass on a doubt, and a cut must not look whole */
        km_h2_stream_abort(stream);
        return;
    }
    for (size_t i = 0; i < ending->trailers.count; i++)
        km_field_store_add_field(&stream->unsent_trailers, ending->trailers.items[i].name,
                                 ending->trailers.items[i].value);
    stream->unsent_trailer_fields = km_field_store_finish(&stream->unsent_trailers);
    stream->has_sent_end = true;
    if (!stream->is_closed)
        resume_body(stream);
}

bool km_h2_is_full(km_leg *leg) {
    km_h2_stream *stream = km_h2_stream_of(leg);
    bool is_full =
        stream->is_closed || km_buffer_len(&stream->unsent) >= km_share_queue_limit(stream->session->share);
    stream->owes_drain = stream->owes_drain || is_full;
    return is_full;
}
