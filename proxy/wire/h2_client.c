#include "proxy/wire/h2_client.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/wire/h2_state.h"

typedef struct {
    km_link link;
    km_h2_session session;
    bool has_served;
} h2_client;

static h2_client *client_of(km_h2_session *session) {
    return KM_OWNER(session, h2_client, session);
}

static void disconnect(km_h2_session *session, km_close_mode mode) {
    km_error why;
    km_error_set(&why, KM_E_UPSTREAM_PROTOCOL, "the connection to the origin was closed");
    km_h2_session_disconnect(session, mode, &why);
}

static void close_session(km_h2_session *session) {
    disconnect(session, KM_CLOSE_CLEAN);
}

static void close_link(km_link *link) {
    disconnect(&KM_OWNER(link, h2_client, link)->session, KM_CLOSE_NOW);
}

/* Until the origin has said how many streams it takes, it gets only the first. */
static void report_state(km_h2_session *session) {
    km_link *link = &client_of(session)->link;
    if (session->socket == NULL)
        return;
    if (session->has_settings)
        link->capacity = KM_MAX(
            1, KM_MIN(KM_H2_MAX_STREAMS, nghttp2_session_get_remote_settings(
                                             session->engine, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS)));
    km_link_state at_rest = session->awaits_ping ? KM_LINK_DOUBTFUL : KM_LINK_IDLE;
    if (session->lent_count > 0) {
        bool has_room = session->lent_count < link->capacity && !session->has_goaway && !session->awaits_ping;
        link->on_state(link, has_room ? KM_LINK_OPEN : KM_LINK_BUSY);
    } else if (session->has_goaway || !session->has_settings) {
        close_session(session);
    } else if (link->state != at_rest) {
        km_stream_set_deadline(session->socket, KM_LINK_IDLE_MS);
        link->on_state(link, at_rest);
    }
}

/* A client that gives up may have met a connection that died unseen. Its next try must not meet the same. */
static void ask_for_sign_of_life(km_h2_session *session) {
    if (session->socket != NULL && !session->awaits_ping)
        session->awaits_ping = nghttp2_submit_ping(session->engine, NGHTTP2_FLAG_NONE, NULL) == 0;
}

static void release(km_leg *leg) {
    km_h2_stream *stream = km_h2_stream_of(leg);
    if (stream->is_head_out && !stream->is_closed && stream->leg.was_unanswered)
        ask_for_sign_of_life(stream->session);
    if (stream->id == 0)
        km_h2_stream_mark_closed(stream);
    else if (!stream->has_sent_end || !stream->has_peer_ended)
        km_h2_stream_reset(stream, NGHTTP2_CANCEL);
    km_h2_stream_take_back(stream);
    report_state(stream->session);
}

static km_leg *open_leg(km_link *link) {
    h2_client *client = KM_OWNER(link, h2_client, link);
    km_h2_stream *stream = km_h2_stream_new(&client->session);
    stream->leg.was_reused = client->has_served;
    stream->leg.was_unanswered = stream->leg.may_go_unprocessed = stream->is_reading = client->has_served =
        true;
    km_h2_stream_lend(stream);
    km_stream_set_deadline(client->session.socket, 0);
    report_state(&client->session);
    return &stream->leg;
}

static void on_head(km_h2_stream *stream) {
    km_head *head = &stream->head;
    stream->leg.was_unanswered = false;
    if (stream->failure != NULL || !stream->is_lent) {
        stream->has_head = true;
        return;
    }
    stream->has_head = !km_head_is_interim(head);
    head->has_body = !stream->has_peer_ended && km_response_has_body(head->status, stream->answers_head);
    if (stream->has_head || stream->is_reading) /* no window holds interim ones back, and none is essential */
        stream->leg.events->on_head(stream->leg.user, head);
    head->fields = (km_fields){0};
    km_h2_block_drop(&stream->head_block);
}

/* All that arrived before a failure is passed on first. */
static void run_stream(km_h2_stream *stream) {
    if (stream->is_lent && stream->has_head && !stream->head.has_body)
        km_h2_stream_discard_unread(stream);
    km_h2_stream_deliver(stream);
    bool awaits_reader = km_buffer_len(&stream->unread) > 0 ||
                         (stream->has_end && stream->head.has_body && !stream->is_end_told);
    if (!awaits_reader)
        km_h2_stream_tell_failure(stream);
}

static void on_disconnect(km_h2_session *session) {
    km_link *link = &client_of(session)->link;
    link->on_state(link, KM_LINK_GONE);
}

static void on_gone(km_h2_session *session) {
    free(client_of(session));
}

km_link *km_h2_link_new(km_stream *stream) {
    static const km_leg_ops leg_ops = {km_h2_send_head, km_h2_send_body,   km_h2_send_end,
                                       km_h2_is_full,   km_h2_set_reading, release};
    static const km_h2_side side = {.first_window = 128 * 1024,
                                    .max_window = 4 * 1024 * 1024,
                                    .leg_ops = &leg_ops,
                                    .on_head = on_head,
                                    .run_stream = run_stream,
                                    .on_terms = report_state,
                                    .on_deadline = close_session,
                                    .on_disconnect = on_disconnect,
                                    .on_gone = on_gone};
    h2_client *client = KM_NEW(h2_client);
    client->link = (km_link){.open_leg = open_leg, .close = close_link};
    km_h2_session_open(&client->session, &side, stream);
    return &client->link;
}
