/* Runs nghttp2 on a socket. */
#include <malloc.h>
#include <stdlib.h>

#include "base/memory.h"
#include "proxy/wire/h2_state.h"

/* Only each stream's own window holds a sender back, so one that is stalled stalls no other. */
enum { CONNECTION_WINDOW = 1 << 30 };

/* nghttp2's memory counts against the run, and is wiped where it may have held a key. */
static void *on_malloc(size_t size, void *owner) {
    km_h2_session *session = owner;
    void *memory = km_must(malloc(KM_MAX(size, 1)));
    session->engine_bytes += malloc_usable_size(memory);
    return memory;
}

static void on_free(void *memory, void *owner) {
    km_h2_session *session = owner;
    size_t size = malloc_usable_size(memory);
    session->engine_bytes -= size;
    if (!session->side->is_server && memory != NULL)
        explicit_bzero(memory, size);
    free(memory);
}

static void *on_calloc(size_t count, size_t size, void *owner) {
    size_t total = 0;
    return __builtin_mul_overflow(count, size, &total) ? NULL : memset(on_malloc(total, owner), 0, total);
}

static void *on_realloc(void *memory, size_t size, void *owner) {
    void *moved = on_malloc(size, owner);
    if (memory != NULL)
        memcpy(moved, memory, KM_MIN(size, malloc_usable_size(memory)));
    on_free(memory, owner);
    return moved;
}

static void destroy(km_job *job) {
    km_h2_session *session = KM_OWNER(job, km_h2_session, send_job);
    nghttp2_session_del(session->engine);
    session->side->on_gone(session);
}

void km_h2_session_review(km_h2_session *session) {
    if (session->socket == NULL) {
        if (session->streams == NULL)
            km_defer_destroy(session->share->loop, &session->send_job, destroy);
        return;
    }
    km_share_charge(session->share, &session->charged, sizeof *session + session->engine_bytes);
    /* Windows alone would let many stalled downloads pass the budget, so the origin is made to wait. */
    bool must_wait =
        !session->side->is_server && session->unread_bytes > 0 && km_share_is_spent(session->share);
    km_stream_set_reading(session->socket, !must_wait);
    if (must_wait)
        km_queue_add(&session->share->waiting, &session->room_job);
}

static void on_room(km_job *job) {
    km_h2_session_review(KM_OWNER(job, km_h2_session, room_job));
}

void km_h2_session_disconnect(km_h2_session *session, km_close_mode mode, const km_error *why) {
    if (session->socket == NULL)
        return;
    km_stream_close(session->socket, mode);
    session->socket = NULL;
    km_job_cancel(&session->send_job);
    km_job_cancel(&session->room_job);
    km_share_charge(session->share, &session->charged, 0);
    for (km_h2_stream *stream = session->streams, *next = NULL; stream != NULL; stream = next) {
        next = stream->next;
        stream->leg.was_unprocessed = stream->leg.was_unprocessed || !stream->is_head_out;
        km_h2_stream_fail(stream, why->code, "%s", why->reason);
        km_h2_stream_mark_closed(stream);
    }
    if (session->side->on_disconnect != NULL)
        session->side->on_disconnect(session);
    km_h2_session_review(session);
}

static void lose(km_h2_session *session, km_close_mode mode, const char *cause) {
    km_error why;
    if (session->side->is_server)
        km_error_set(&why, KM_E_SYSTEM, "the client went away: %s", cause);
    else
        km_error_set(&why, KM_E_UPSTREAM_PROTOCOL, "the origin broke off: %s", cause);
    km_h2_session_disconnect(session, mode, &why);
}

static void send_frames(km_h2_session *session) {
    while (!km_stream_is_full(session->socket)) {
        const uint8_t *bytes = NULL;
        ssize_t len = nghttp2_session_mem_send(session->engine, &bytes);
        if (len <= 0) {
            session->must_close = session->must_close || len < 0;
            session->has_unsent_key =
                session->has_unsent_key && nghttp2_session_get_outbound_queue_size(session->engine) > 0;
            return;
        }
        km_buffer *out = km_stream_output(session->socket);
        out->is_sensitive = out->is_sensitive || session->has_unsent_key;
        km_buffer_add(out, (km_slice){(const char *)bytes, (size_t)len});
    }
}

static void on_send(km_job *job) {
    km_h2_session *session = KM_OWNER(job, km_h2_session, send_job);
    send_frames(session);
    if (session->must_close)
        lose(session, KM_CLOSE_CLEAN, "its HTTP/2 was not valid");
    else if (!nghttp2_session_want_read(session->engine) && !nghttp2_session_want_write(session->engine))
        lose(session, KM_CLOSE_CLEAN, "it ended the connection");
    else
        km_h2_session_review(session);
}

void km_h2_session_defer_send(km_h2_session *session) {
    if (session->socket != NULL)
        km_defer(session->share->loop, KM_PHASE_SEND, &session->send_job);
}

/* nghttp2 gives up like this on floods: of CONTINUATION frames, or of frames whose answers go unread. */
static void refuse_input(km_h2_session *session, int cause) {
    km_error fault;
    km_error_set(&fault, KM_E_BAD_REQUEST, "the HTTP/2 connection was closed: %s", nghttp2_strerror(cause));
    if (session->side->on_fault != NULL)
        session->side->on_fault(session, &fault);
    session->must_close = true;
    nghttp2_session_terminate_session(session->engine, cause == NGHTTP2_ERR_BAD_CLIENT_MAGIC
                                                           ? NGHTTP2_PROTOCOL_ERROR
                                                           : NGHTTP2_ENHANCE_YOUR_CALM);
}

static void time_unfinished_head(km_h2_session *session) {
    if (session->side->is_server && session->is_in_head && !session->has_head_deadline)
        km_stream_set_deadline(session->socket, KM_HEAD_TIMEOUT_MS);
    session->has_head_deadline = session->is_in_head;
}

static size_t on_data(void *owner, km_slice data) {
    km_h2_session *session = owner;
    if (session->must_close)
        return data.len;
    ssize_t result = nghttp2_session_mem_recv(session->engine, (const uint8_t *)data.ptr, data.len);
    if (session->socket == NULL)
        return data.len;
    if (result < 0)
        refuse_input(session, (int)result);
    time_unfinished_head(session);
    km_h2_session_defer_send(session);
    return data.len;
}

static void on_eof(void *owner, bool is_confirmed) {
    (void)is_confirmed; /* HTTP/2 marks the end of each message itself */
    lose(owner, KM_CLOSE_CLEAN, "the connection was closed");
}

static void on_error(void *owner, const char *cause) {
    lose(owner, KM_CLOSE_NOW, cause);
}

static void on_drain(void *owner) {
    km_h2_session_defer_send(owner);
}

static void on_deadline(void *owner) {
    km_h2_session *session = owner;
    session->side->on_deadline(session);
}

static void start_engine(km_h2_session *session) {
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&options) != 0)
        km_out_of_memory();
    km_h2_set_receiving_callbacks(callbacks);
    km_h2_set_sending_callbacks(callbacks);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);    /* values are trimmed */
    nghttp2_option_set_max_send_header_block_length(options, 4 * KM_HEAD_MAX_BYTES); /* keys may be long */
    nghttp2_mem memory = {session, on_malloc, on_free, on_calloc, on_realloc};
    if ((session->side->is_server ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
            &session->engine, callbacks, session, options, &memory) != 0)
        km_out_of_memory();
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
}

static void submit_settings(km_h2_session *session) {
    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, (uint32_t)session->side->first_window},
        session->side->is_server
            ? (nghttp2_settings_entry){NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, KM_H2_MAX_STREAMS}
            : (nghttp2_settings_entry){NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    };
    if (nghttp2_submit_settings(session->engine, NGHTTP2_FLAG_NONE, settings, KM_COUNT(settings)) != 0 ||
        nghttp2_session_set_local_window_size(session->engine, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW) != 0)
        km_out_of_memory();
}

void km_h2_session_open(km_h2_session *session, const km_h2_side *side, km_stream *socket) {
    static const km_stream_events events = {.on_data = on_data,
                                            .on_eof = on_eof,
                                            .on_drain = on_drain,
                                            .on_deadline = on_deadline,
                                            .on_error = on_error};
    session->side = side;
    session->share = km_stream_share(socket);
    session->socket = socket;
    session->send_job.run = on_send;
    session->room_job.run = on_room;
    km_stream_own(socket, &events, session);
    start_engine(session);
    submit_settings(session);
    km_h2_session_defer_send(session);
}
