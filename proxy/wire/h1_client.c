#include "proxy/wire/h1_client.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/wire/h1_reader.h"
#include "proxy/wire/h1_writer.h"

typedef enum { IDLE, AWAITING_HEAD, READING_BODY, TUNNELLING, ANSWERED } input_state;

typedef struct {
    km_link link;
    km_stream *stream; /* NULL once closed */
    km_job close_job;
    size_t charged;
    bool has_served, has_deadline;
    uint64_t idle_since_ms;

    km_leg leg;
    km_framing framing;
    bool asks_upgrade, has_body, must_close, is_request_sent;
    uint64_t unsent_length; /* of a body that has one; otherwise 0 */

    km_h1_reader reader;
    input_state input;
    bool can_be_reused;
} h1_client;

static h1_client *client_of(km_leg *leg) {
    return KM_OWNER(leg, h1_client, leg);
}

static void destroy(km_job *job) {
    h1_client *client = KM_OWNER(job, h1_client, close_job);
    km_h1_reader_close(&client->reader);
    free(client);
}

static void close_client(h1_client *client, km_close_mode mode) {
    km_share *share = km_stream_share(client->stream);
    km_stream_close(client->stream, mode);
    client->stream = NULL;
    client->input = IDLE;
    km_share_charge(share, &client->charged, 0);
    client->link.on_state(&client->link, KM_LINK_GONE);
    km_defer_destroy(share->loop, &client->close_job, destroy);
}

static void close_link(km_link *link) {
    close_client(KM_OWNER(link, h1_client, link), KM_CLOSE_NOW);
}

/* An origin that ignores a body would take it for the next request, and the next request, with its key,
 * for that one's body. So a connection ends with any request whose body may well have gone unread. */
static bool has_unusual_body(const km_head *request) {
    return request->has_body && !km_method_expects_body(request->method);
}

static bool may_have_ignored_body(const h1_client *client) {
    return client->must_close ||
           (client->has_body && (!client->is_request_sent || client->reader.head.status >= 300));
}

static void send_head(km_leg *leg, const km_head *head) {
    h1_client *client = client_of(leg);
    client->framing = km_h1_framing(head, true);
    client->asks_upgrade = head->upgrade.len > 0;
    client->has_body = head->has_body;
    client->is_request_sent = !head->has_body;
    client->unsent_length = head->has_length ? head->length : 0;
    client->must_close = has_unusual_body(head);
    client->reader.answers_head = km_slice_eq(head->method, KM_SLICE("HEAD"));
    km_h1_write_head(km_stream_output(client->stream), head, client->framing,
                     client->must_close ? "close" : NULL);
}

/* The origin may answer at a sized body's last byte, before an HTTP/2 client has ended its stream. */
static void send_body(km_leg *leg, km_slice data) {
    h1_client *client = client_of(leg);
    client->is_request_sent |= client->unsent_length > 0 && data.len == client->unsent_length;
    client->unsent_length -= KM_MIN(data.len, client->unsent_length);
    km_h1_write_body(km_stream_output(client->stream), client->framing, data);
}

static void send_end(km_leg *leg, const km_ending *ending) {
    h1_client *client = client_of(leg);
    client->is_request_sent = true;
    km_h1_write_end(km_stream_output(client->stream), client->framing, ending->trailers);
    if (client->framing == KM_FRAMED_BY_CLOSE)
        km_stream_end(client->stream, !ending->is_unconfirmed);
}

static bool is_full(km_leg *leg) {
    return km_stream_is_full(client_of(leg)->stream);
}

static void set_reading(km_leg *leg, bool is_reading) {
    h1_client *client = client_of(leg);
    km_stream_set_reading(client->stream, is_reading || client->input == ANSWERED);
}

static uint64_t now_ms(const h1_client *client) {
    return km_loop_now_ms(km_stream_share(client->stream)->loop);
}

/* A busy link is idle between any two requests, so its timer is left running and not set each time. */
static void begin_idling(h1_client *client) {
    client->input = IDLE;
    client->idle_since_ms = now_ms(client);
    if (!client->has_deadline)
        km_stream_set_deadline(client->stream, KM_LINK_IDLE_MS);
    client->has_deadline = true;
}

static void release(km_leg *leg) {
    h1_client *client = client_of(leg);
    bool is_whole = client->is_request_sent && client->input == ANSWERED;
    if (!is_whole) {
        close_client(client, client->framing == KM_FRAMED_BY_CLOSE ? KM_CLOSE_RESET : KM_CLOSE_NOW);
    } else if (!client->can_be_reused || leg->is_last || !km_stream_is_open(client->stream)) {
        close_client(client, KM_CLOSE_CLEAN);
    } else {
        km_h1_reader_reset(&client->reader); /* the head may have echoed a key */
        client->has_served = true;
        km_stream_set_reading(client->stream, true);
        begin_idling(client);
        client->link.on_state(&client->link, KM_LINK_IDLE);
    }
}

static const km_leg_ops leg_ops = {send_head, send_body, send_end, is_full, set_reading, release};

static km_leg *open_leg(km_link *link) {
    h1_client *client = KM_OWNER(link, h1_client, link);
    link->on_state(link, KM_LINK_BUSY);
    client->input = AWAITING_HEAD;
    client->is_request_sent = false;
    client->leg = (km_leg){.ops = &leg_ops, .was_reused = client->has_served, .was_unanswered = true};
    return &client->leg;
}

static void fail(h1_client *client, const km_error *err) {
    client->can_be_reused = false;
    if (client->input == IDLE)
        close_client(client, KM_CLOSE_NOW);
    else
        client->leg.events->on_error(client->leg.user, err);
}

static void on_error(void *owner, const char *cause) {
    const h1_client *client = owner;
    km_error err;
    km_error_set(&err, KM_E_UPSTREAM_PROTOCOL, "the origin broke off %s: %s",
                 client->leg.was_unanswered ? "without a response" : "its response", cause);
    fail(owner, &err);
}

static void refuse_response(h1_client *client, const char *cause) {
    km_error err;
    km_error_set(&err, KM_E_UPSTREAM_PROTOCOL, "the origin's response is malformed: %s", cause);
    fail(client, &err);
}

static void begin_tunnel(h1_client *client) {
    km_head *head = &client->reader.head;
    head->has_body = head->ends_at_close = true;
    client->framing = KM_FRAMED_BY_CLOSE;
    client->is_request_sent = false;
    client->input = TUNNELLING;
}

static void on_head(h1_client *client, bool is_followed) {
    km_head *head = &client->reader.head;
    if (head->status == 101 && !(client->asks_upgrade && km_slice_eq_nocase(head->upgrade, KM_WEBSOCKET))) {
        refuse_response(client, "it switches to a protocol that was not asked for");
        return;
    }
    bool is_interim = km_head_is_interim(head);
    if (head->status == 101)
        begin_tunnel(client);
    else if (!is_interim)
        client->input = head->has_body ? READING_BODY : ANSWERED;
    client->can_be_reused = !head->closes_connection && head->status != 101 &&
                            (head->has_body || !is_followed) && !may_have_ignored_body(client);
    client->leg.events->on_head(client->leg.user, head);
    if (is_interim)
        km_h1_reader_reset(&client->reader);
}

static void end_response(h1_client *client, km_ending *ending) {
    client->input = ANSWERED;
    km_stream_set_reading(client->stream, true);
    client->leg.events->on_end(client->leg.user, ending);
}

static void on_body(void *owner, km_slice data) {
    h1_client *client = owner;
    if (client->stream != NULL)
        client->leg.events->on_body(client->leg.user, data);
}

/* Bytes after a whole response end the connection: they must never pass for the next one. */
static size_t on_data(void *owner, km_slice data) {
    h1_client *client = owner;
    if (client->input == IDLE || client->input == ANSWERED) {
        refuse_response(client, "more follows its end");
        return data.len;
    }
    if (client->input == TUNNELLING) {
        on_body(client, data);
        return data.len;
    }
    client->leg.was_unanswered = false;
    km_slice rest = data;
    km_error fault;
    km_h1_event event = km_h1_reader_read(&client->reader, &rest, &fault);
    if (client->stream == NULL)
        return data.len;
    km_share_charge(km_stream_share(client->stream), &client->charged,
                    sizeof *client + km_h1_reader_bytes(&client->reader));
    if (event == KM_H1_FAULT) {
        refuse_response(client, fault.reason);
    } else if (event == KM_H1_HEAD) {
        on_head(client, rest.len > 0);
    } else if (event == KM_H1_END) {
        client->can_be_reused = client->can_be_reused && rest.len == 0;
        end_response(client, &client->reader.ending);
    }
    return data.len - rest.len;
}

static void on_eof(void *owner, bool is_confirmed) {
    h1_client *client = owner;
    if (client->input == TUNNELLING || (client->input == READING_BODY && client->reader.head.ends_at_close))
        end_response(client, &(km_ending){.is_unconfirmed = !is_confirmed});
    else
        on_error(client, "the connection was closed");
}

static void on_drain(void *owner) {
    h1_client *client = owner;
    if (client->input != IDLE)
        client->leg.events->on_drain(client->leg.user);
}

static void on_deadline(void *owner) {
    h1_client *client = owner;
    uint64_t idle_ms = now_ms(client) - client->idle_since_ms;
    if (client->input != IDLE)
        client->has_deadline = false;
    else if (idle_ms < KM_LINK_IDLE_MS)
        km_stream_set_deadline(client->stream, KM_LINK_IDLE_MS - idle_ms);
    else
        close_client(client, KM_CLOSE_CLEAN);
}

static const km_stream_events stream_events = {.on_data = on_data,
                                               .on_eof = on_eof,
                                               .on_drain = on_drain,
                                               .on_deadline = on_deadline,
                                               .on_error = on_error};

km_link *km_h1_link_new(km_stream *stream) {
    h1_client *client = KM_NEW(h1_client);
    client->link = (km_link){.open_leg = open_leg, .close = close_link, .capacity = 1};
    client->stream = stream;
    km_h1_reader_open(&client->reader, HTTP_RESPONSE, on_body, client);
    km_stream_own(stream, &stream_events, client);
    return &client->link;
}
