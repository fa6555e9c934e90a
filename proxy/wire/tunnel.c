#include "proxy/wire/tunnel.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/wire/h1_reader.h"
#include "proxy/wire/h1_writer.h"

struct km_tunnel {
    const km_host *host;
    uint16_t port;
    const km_way *way;
    const km_dial_events *events;
    void *owner;

    km_dial *dial;
    km_stream *stream;
    km_address address;
    km_h1_reader reader;
};

void km_tunnel_cancel(km_tunnel *tunnel) {
    if (tunnel->dial != NULL)
        km_dial_cancel(tunnel->dial);
    if (tunnel->stream != NULL)
        km_stream_close(tunnel->stream, KM_CLOSE_NOW);
    km_h1_reader_close(&tunnel->reader);
    free(tunnel);
}

static void fail(km_tunnel *tunnel, km_code code, const char *cause) {
    const km_way *way = tunnel->way;
    km_error err;
    if (way->proxy == NULL)
        km_error_set(&err, code, "cannot connect to %s port %u: %s", tunnel->host->text, tunnel->port, cause);
    else
        km_error_set(&err, code, "cannot connect to %s port %u through the %s %s port %u: %s",
                     tunnel->host->text, tunnel->port, way->is_judge ? "judge" : "upstream proxy",
                     way->proxy->text, way->proxy_port, cause);
    tunnel->events->on_failed(tunnel->owner, &err);
    km_tunnel_cancel(tunnel);
}

static void hand_over(km_tunnel *tunnel) {
    km_stream *stream = tunnel->stream;
    tunnel->stream = NULL;
    tunnel->events->on_connected(tunnel->owner, stream, &tunnel->address);
    km_tunnel_cancel(tunnel);
}

static void take_reply(km_tunnel *tunnel) {
    unsigned status = tunnel->reader.head.status;
    if (km_head_is_interim(&tunnel->reader.head)) {
        km_h1_reader_reset(&tunnel->reader);
    } else if (status / 100 == 2) {
        hand_over(tunnel);
    } else {
        KM_AUTO(km_free_drop)
        char *cause = km_format("it answered %u%s", status,
                                status == 407 ? ", so its credentials are missing or wrong" : "");
        fail(tunnel, status == 403 && tunnel->way->is_judge ? KM_E_JUDGE_DENIED : KM_E_UPSTREAM_CONNECT,
             cause);
    }
}

/* What follows the reply's head is the origin's, and is left for the stream's next owner. */
static size_t on_reply_data(void *owner, km_slice data) {
    km_tunnel *tunnel = owner;
    km_slice rest = data;
    km_error fault;
    km_h1_event event = km_h1_reader_read(&tunnel->reader, &rest, &fault);
    if (event == KM_H1_FAULT)
        fail(tunnel, KM_E_UPSTREAM_CONNECT, "its answer is not valid HTTP");
    else if (event == KM_H1_HEAD)
        take_reply(tunnel);
    return data.len - rest.len;
}

static void on_reply_deadline(void *owner) {
    fail(owner, KM_E_UPSTREAM_TIMEOUT, "no answer in 30 s");
}

static void on_reply_error(void *owner, const char *cause) {
    fail(owner, KM_E_UPSTREAM_CONNECT, cause);
}

static void ask_proxy(km_tunnel *tunnel) {
    static const km_stream_events awaiting_reply = {
        .on_data = on_reply_data, .on_deadline = on_reply_deadline, .on_error = on_reply_error};
    KM_AUTO(km_buffer_drop) km_buffer authority = {0};
    km_authority_format(tunnel->host, tunnel->port, &authority);
    km_field authorization = {KM_SLICE("Proxy-Authorization"),
                              km_buffer_slice(tunnel->way->proxy_authorization), true};
    km_head request = {.method = KM_SLICE("CONNECT"),
                       .authority = km_buffer_slice(&authority),
                       .target = km_buffer_slice(&authority),
                       .fields = {&authorization, authorization.value.len > 0}};
    km_h1_write_head(km_stream_output(tunnel->stream), &request, KM_FRAMED_BY_LENGTH, NULL);
    km_h1_reader_open(&tunnel->reader, HTTP_RESPONSE, NULL, NULL);
    km_stream_own(tunnel->stream, &awaiting_reply, tunnel);
    km_stream_set_deadline(tunnel->stream, KM_HEAD_TIMEOUT_MS);
}

static void on_connected(void *owner, km_stream *stream, const km_address *address) {
    km_tunnel *tunnel = owner;
    tunnel->dial = NULL;
    tunnel->stream = stream;
    tunnel->address = *address;
    (tunnel->way->proxy != NULL && !tunnel->way->forwards ? ask_proxy : hand_over)(tunnel);
}

static void on_dial_failed(void *owner, const km_error *err) {
    km_tunnel *tunnel = owner;
    tunnel->dial = NULL;
    fail(tunnel, err->code, err->reason);
}

km_tunnel *km_tunnel_start(km_share *share, const km_host *host, uint16_t port, const km_way *way,
                           const km_dial_events *events, void *owner) {
    static const km_dial_events dial_events = {on_connected, on_dial_failed};
    km_tunnel *tunnel = KM_NEW(km_tunnel);
    *tunnel = (km_tunnel){.host = host, .port = port, .way = way, .events = events, .owner = owner};
    tunnel->dial = km_dial_start(share, &way->addresses, way->proxy != NULL ? way->proxy_port : port,
                                 &dial_events, tunnel);
    return tunnel;
}
