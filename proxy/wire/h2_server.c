#include "proxy/wire/h2_server.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/wire/h2_state.h"

enum { FAREWELL_STEP_MS = 50 };

typedef struct {
    km_server base;
    km_h2_session session;
    const km_server_events *events;
    void *owner; /* NULL once it has been told of the close */
    struct {
        km_timer *timer; /* NULL unless it winds up */
        unsigned steps;
        int32_t newest_stream;
        bool has_warned;
    } farewell;
} h2_server;

static h2_server *server_of(km_h2_session *session) {
    return KM_OWNER(session, h2_server, session);
}

static void release(km_leg *leg) {
    km_h2_stream *stream = km_h2_stream_of(leg);
    if (!stream->has_sent_head)
        km_h2_stream_reset(stream, NGHTTP2_INTERNAL_ERROR);
    else if (!stream->has_sent_end)
        km_h2_stream_abort(stream);
    km_h2_stream_take_back(stream);
    km_h2_stream_stop_peer(stream);
}

/* The request is lent once all that came with it is read, which may show that it has no body after all. */
static void on_head(km_h2_stream *stream) {
    stream->has_head = stream->is_due = true;
    stream->is_head_malformed = stream->failure != NULL;
    km_h2_stream_defer(stream);
}

static void lend(h2_server *server, km_h2_stream *stream) {
    km_head *head = &stream->head;
    if (stream->is_head_malformed)
        *head = (km_head){0};
    else
        head->has_body = !stream->has_end || stream->received_bytes > 0 || stream->ending.trailers.count > 0;
    if (!head->has_body && km_method_expects_body(head->method)) /* some HTTP/1.1 servers insist */
        head->has_length = true;
    stream->is_failure_told = stream->is_head_malformed;
    km_h2_stream_lend(stream);
    server->events->on_request(server->owner, &stream->leg, head,
                               stream->is_head_malformed ? stream->failure : NULL);
}

/* What a client sent before it broke off is of no use to anyone. */
static void run_stream(km_h2_stream *stream) {
    if (stream->is_due)
        lend(server_of(stream->session), stream);
    if (stream->failure != NULL && stream->is_lent) {
        km_h2_stream_discard_unread(stream);
        stream->has_end = false;
        km_h2_stream_tell_failure(stream);
    }
    km_h2_stream_deliver(stream);
}

static void on_fault(km_h2_session *session, const km_error *fault) {
    const h2_server *server = server_of(session);
    server->events->on_fault(server->owner, fault);
}

static void on_deadline(km_h2_session *session) {
    if (!session->is_in_head)
        return;
    km_error fault;
    km_error_set(&fault, KM_E_BAD_REQUEST, KM_HEAD_TIMEOUT_REASON);
    on_fault(session, &fault);
    session->must_close = true;
    nghttp2_session_terminate_session(session->engine, NGHTTP2_ENHANCE_YOUR_CALM);
    km_h2_session_defer_send(session);
}

static void tell_close(h2_server *server) {
    if (server->owner != NULL)
        server->events->on_close(server->owner);
    server->owner = NULL;
}

static void on_gone(km_h2_session *session) {
    tell_close(server_of(session));
    km_timer_free(server_of(session)->farewell.timer);
    free(server_of(session));
}

/* Some clients drop their open streams at any GOAWAY, or take one for a refusal before their first request.
 * So it waits for a pause, unless new streams keep coming and leave none. */
static bool is_time_to_warn(h2_server *server) {
    const km_h2_session *session = &server->session;
    int32_t newest = nghttp2_session_get_last_proc_stream_id(session->engine);
    bool has_new_stream = newest != server->farewell.newest_stream;
    bool is_overdue = ++server->farewell.steps > KM_FIRST_CALL_MS / FAREWELL_STEP_MS;
    server->farewell.newest_stream = newest;
    return session->streams == NULL ? newest > 0 || is_overdue : has_new_stream && is_overdue;
}

/* In two steps, as RFC 9113 advises, so that requests that are on their way are still taken. After the second
 * the session ends by itself, once its streams are over. */
static void on_farewell_step(void *owner) {
    h2_server *server = owner;
    nghttp2_session *engine = server->session.engine;
    if (server->farewell.has_warned) {
        nghttp2_submit_goaway(engine, NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(engine),
                              NGHTTP2_NO_ERROR, NULL, 0);
    } else if (is_time_to_warn(server)) {
        server->farewell.has_warned = true;
        nghttp2_submit_shutdown_notice(engine);
        km_timer_start(server->farewell.timer, KM_LAST_CALL_MS);
    } else {
        km_timer_start(server->farewell.timer, FAREWELL_STEP_MS);
    }
    km_h2_session_defer_send(&server->session);
}

static void wind_up(km_server *base) {
    h2_server *server = KM_OWNER(base, h2_server, base);
    if (server->farewell.timer != NULL)
        return;
    server->farewell.timer = km_timer_new(server->session.share->loop, on_farewell_step, server);
    on_farewell_step(server);
}

static void abort_server(km_server *base, const km_error *why) {
    h2_server *server = KM_OWNER(base, h2_server, base);
    km_h2_session_disconnect(&server->session, KM_CLOSE_RESET, why);
    while (server->session.streams != NULL) {
        km_h2_stream *stream = server->session.streams;
        if (stream->is_due)
            lend(server, stream);
        if (stream->is_lent)
            stream->leg.events->on_error(stream->leg.user, why);
    }
    tell_close(server);
}

km_server *km_h2_serve(km_stream *stream, const km_server_events *events, void *owner) {
    static const km_leg_ops leg_ops = {km_h2_send_head, km_h2_send_body,   km_h2_send_end,
                                       km_h2_is_full,   km_h2_set_reading, release};
    /* The client is on the same machine, so a small window costs no speed. */
    static const km_h2_side side = {.is_server = true,
                                    .first_window = NGHTTP2_INITIAL_WINDOW_SIZE,
                                    .max_window = 256 * 1024,
                                    .leg_ops = &leg_ops,
                                    .on_head = on_head,
                                    .run_stream = run_stream,
                                    .on_fault = on_fault,
                                    .on_deadline = on_deadline,
                                    .on_gone = on_gone};
    h2_server *server = KM_NEW(h2_server);
    server->base = (km_server){.abort = abort_server, .wind_up = wind_up};
    server->events = events;
    server->owner = owner;
    km_h2_session_open(&server->session, &side, stream);
    return &server->base;
}
