#include "proxy/wire/h1_server.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/wire/h1_reader.h"
#include "proxy/wire/h1_writer.h"

typedef enum {
    AWAITING_HEAD,
    READING_BODY,
    TUNNELLING,   /* after a 101, all that arrives is body */
    REQUEST_READ, /* the next request waits until this one is answered */
    UNREADABLE,   /* no further request can follow */
} input_state;

typedef struct {
    km_server base;
    km_stream *stream; /* NULL once closed */
    const km_server_events *events;
    void *owner;
    km_job close_job;
    size_t charged;

    km_leg leg;
    bool is_lent; /* the leg is in use */
    km_h1_reader reader;
    input_state input;
    bool has_head_deadline;

    km_framing framing;
    bool is_answered, keeps_alive, serves_once, is_winding_up;
} h1_server;

static h1_server *server_of(km_leg *leg) {
    return KM_OWNER(leg, h1_server, leg);
}

static void charge(h1_server *server) {
    if (server->stream != NULL)
        km_share_charge(km_stream_share(server->stream), &server->charged,
                        sizeof *server + km_h1_reader_bytes(&server->reader));
}

static void destroy(km_job *job) {
    h1_server *server = KM_OWNER(job, h1_server, close_job);
    if (server->owner != NULL)
        server->events->on_close(server->owner);
    km_h1_reader_close(&server->reader);
    free(server);
}

static void close_server(h1_server *server, km_close_mode mode) {
    if (server->stream == NULL)
        return;
    km_share *share = km_stream_share(server->stream);
    km_stream_close(server->stream, mode);
    server->stream = NULL;
    km_share_charge(share, &server->charged, 0);
    km_defer_destroy(share->loop, &server->close_job, destroy);
}

static void break_off(h1_server *server, const km_error *why) {
    close_server(server, KM_CLOSE_RESET);
    if (server->is_lent)
        server->leg.events->on_error(server->leg.user, why);
}

static void abort_server(km_server *base, const km_error *why) {
    h1_server *server = KM_OWNER(base, h1_server, base);
    break_off(server, why);
    server->events->on_close(server->owner);
    server->owner = NULL;
}

/* A request may be on its way, so the connection stays open a little longer. */
static void wind_up(km_server *base) {
    h1_server *server = KM_OWNER(base, h1_server, base);
    server->serves_once = server->is_winding_up = true;
    if (server->stream != NULL && server->input == AWAITING_HEAD && !server->has_head_deadline)
        km_stream_set_deadline(server->stream, server->is_answered ? KM_LAST_CALL_MS : KM_FIRST_CALL_MS);
}

static void on_hand_back(km_job *job) {
    h1_server *server = KM_OWNER(job, h1_server, close_job);
    km_share_charge(km_stream_share(server->stream), &server->charged, 0);
    km_stream_leave(server->stream);
    server->events->on_next_request(server->owner, server->stream);
    destroy(job);
}

static void send_head(km_leg *leg, const km_head *head) {
    h1_server *server = server_of(leg);
    bool is_old = server->reader.is_http_1_0;
    if (km_head_is_interim(head)) {
        if (!is_old)
            km_h1_write_head(km_stream_output(server->stream), head, KM_FRAMED_BY_LENGTH, NULL);
        return;
    }
    server->framing = km_h1_framing(head, !is_old);
    server->keeps_alive = server->framing != KM_FRAMED_BY_CLOSE && !server->reader.head.closes_connection &&
                          !head->closes_connection && server->input != UNREADABLE && !server->serves_once;
    server->is_answered = !head->has_body;
    const char *connection = !server->keeps_alive ? "close" : is_old ? "keep-alive" : NULL;
    km_head framed = *head; /* HTTP/2 can end a response at its head, where HTTP/1 needs a length of 0 */
    if (!head->has_body &&
        km_response_has_body(head->status, km_slice_eq(server->reader.head.method, KM_SLICE("HEAD"))))
        framed.has_length = true;
    km_h1_write_head(km_stream_output(server->stream), &framed, server->framing, connection);
    if (head->status == 101)
        server->input = TUNNELLING;
}

static void send_body(km_leg *leg, km_slice data) {
    h1_server *server = server_of(leg);
    km_h1_write_body(km_stream_output(server->stream), server->framing, data);
}

static void send_end(km_leg *leg, const km_ending *ending) {
    h1_server *server = server_of(leg);
    server->is_answered = true;
    km_h1_write_end(km_stream_output(server->stream), server->framing, ending->trailers);
    if (server->framing == KM_FRAMED_BY_CLOSE)
        km_stream_end(server->stream, !ending->is_unconfirmed);
}

static bool is_full(km_leg *leg) {
    return km_stream_is_full(server_of(leg)->stream);
}

static void set_reading(km_leg *leg, bool is_reading) {
    h1_server *server = server_of(leg);
    if (server->input == READING_BODY || server->input == TUNNELLING)
        km_stream_set_reading(server->stream, is_reading);
}

static void release(km_leg *leg) {
    h1_server *server = server_of(leg);
    server->is_lent = false;
    if (server->stream == NULL)
        return;
    if (!server->is_answered) {
        /* Where only the close ends the body, any orderly close would pass for a whole one. */
        close_server(server, server->framing == KM_FRAMED_BY_CLOSE ? KM_CLOSE_RESET : KM_CLOSE_CUT);
    } else if (!server->keeps_alive || server->input != REQUEST_READ) {
        close_server(server, KM_CLOSE_CLEAN);
    } else {
        km_h1_reader_reset(&server->reader);
        charge(server);
        server->input = AWAITING_HEAD;
        km_stream_set_reading(server->stream, !km_stream_is_full(server->stream));
        if (server->is_winding_up)
            wind_up(&server->base);
    }
}

static const km_leg_ops leg_ops = {send_head, send_body, send_end, is_full, set_reading, release};

static void pause_input(h1_server *server, input_state next) {
    server->input = next;
    km_stream_set_reading(server->stream, false);
}

static void lend_leg(h1_server *server, const km_error *fault) {
    if (fault != NULL)
        server->reader.head = (km_head){0};
    pause_input(server, fault != NULL                  ? UNREADABLE
                        : server->reader.head.has_body ? READING_BODY
                                                       : REQUEST_READ);
    if (server->has_head_deadline || server->is_winding_up)
        km_stream_set_deadline(server->stream, 0);
    server->has_head_deadline = server->is_answered = false;
    server->framing = KM_FRAMED_BY_LENGTH;
    server->is_lent = true;
    server->leg = (km_leg){.ops = &leg_ops};
    server->events->on_request(server->owner, &server->leg, &server->reader.head, fault);
}

static void on_fault(h1_server *server, km_error *fault) {
    km_error_prefix(fault, "the request is malformed");
    if (server->input == AWAITING_HEAD) {
        lend_leg(server, fault);
    } else {
        pause_input(server, UNREADABLE);
        server->leg.events->on_error(server->leg.user, fault);
    }
}

static void on_body(void *owner, km_slice data) {
    h1_server *server = owner;
    if (server->is_lent)
        server->leg.events->on_body(server->leg.user, data);
}

static size_t on_data(void *owner, km_slice data) {
    h1_server *server = owner;
    if (server->input == TUNNELLING) {
        on_body(server, data);
        return data.len;
    }
    if (server->input == AWAITING_HEAD && server->is_answered && server->events->on_next_request != NULL) {
        km_stream_set_reading(server->stream, false);
        server->close_job.run = on_hand_back;
        km_defer(km_stream_share(server->stream)->loop, KM_PHASE_WORK, &server->close_job);
        return 0;
    }
    km_slice rest = data;
    km_error fault;
    km_h1_event event = km_h1_reader_read(&server->reader, &rest, &fault);
    if (server->stream == NULL)
        return data.len;
    charge(server);
    if (event == KM_H1_HEAD) {
        lend_leg(server, NULL);
    } else if (event == KM_H1_END) {
        pause_input(server, REQUEST_READ);
        server->leg.events->on_end(server->leg.user, &server->reader.ending);
    } else if (event == KM_H1_FAULT) {
        on_fault(server, &fault);
    } else if (server->input == AWAITING_HEAD && km_share_is_spent(km_stream_share(server->stream))) {
        km_error_set(&fault, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON);
        lend_leg(server, &fault);
    } else if (server->input == AWAITING_HEAD && !server->has_head_deadline) {
        server->has_head_deadline = true;
        km_stream_set_deadline(server->stream, KM_HEAD_TIMEOUT_MS);
    }
    return data.len - rest.len;
}

static void on_error(void *owner, const char *cause) {
    km_error why;
    km_error_set(&why, KM_E_SYSTEM, "the client went away: %s", cause);
    break_off(owner, &why);
}

/* Some clients send a spare line end after a request. That is not the start of another. */
static bool has_begun_head(const h1_server *server) {
    return server->reader.head_bytes > 2;
}

static void on_eof(void *owner, bool is_confirmed) {
    h1_server *server = owner;
    km_error fault;
    if (server->input == TUNNELLING) {
        server->input = UNREADABLE;
        server->leg.events->on_end(server->leg.user, &(km_ending){.is_unconfirmed = !is_confirmed});
    } else if (server->is_lent) {
        km_error_set(&fault, KM_E_BAD_REQUEST, "its body was cut short");
        on_fault(server, &fault);
    } else if (has_begun_head(server)) {
        km_error_set(&fault, KM_E_BAD_REQUEST, "its head was cut short");
        on_fault(server, &fault);
    } else {
        close_server(server, KM_CLOSE_CLEAN);
    }
}

static void on_drain(void *owner) {
    h1_server *server = owner;
    if (server->is_lent)
        server->leg.events->on_drain(server->leg.user);
    else
        km_stream_set_reading(server->stream, true);
}

static void on_deadline(void *owner) {
    h1_server *server = owner;
    server->has_head_deadline = false;
    if (!has_begun_head(server)) {
        if (server->is_winding_up)
            close_server(server, KM_CLOSE_CLEAN);
        return;
    }
    km_error fault;
    km_error_set(&fault, KM_E_BAD_REQUEST, KM_HEAD_TIMEOUT_REASON);
    lend_leg(server, &fault);
}

static const km_stream_events stream_events = {.on_data = on_data,
                                               .on_eof = on_eof,
                                               .on_drain = on_drain,
                                               .on_deadline = on_deadline,
                                               .on_error = on_error};

km_server *km_h1_serve(km_stream *stream, const km_server_events *events, void *owner) {
    h1_server *server = KM_NEW(h1_server);
    server->base = (km_server){.abort = abort_server, .wind_up = wind_up};
    server->stream = stream;
    server->events = events;
    server->owner = owner;
    km_h1_reader_open(&server->reader, HTTP_REQUEST, on_body, server);
    km_stream_own(stream, &stream_events, server);
    return &server->base;
}

km_server *km_h1_serve_once(km_stream *stream, const km_server_events *events, void *owner) {
    km_server *base = km_h1_serve(stream, events, owner);
    KM_OWNER(base, h1_server, base)->serves_once = true;
    return base;
}
