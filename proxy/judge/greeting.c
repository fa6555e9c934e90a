/* Reads a visitor up to the end of its request's head: a CONNECT if it sends one, TLS if it speaks it. */
#include "proxy/judge/visitor.h"
#include "proxy/wire/h1_writer.h"
#include "proxy/wire/sniff.h"

static void turn_away(km_visitor *visitor, const char *what, const char *cause) {
    km_error why;
    km_error_set(&why, KM_E_BAD_REQUEST, "%s: %s", what, cause);
    km_visitor_record_refusal(visitor, &why);
    km_visitor_dismiss(visitor);
}

/* A judge may open a connection ahead of need, and never use it. */
static void on_broken(void *owner, const char *cause) {
    km_visitor *visitor = owner;
    if (visitor->bytes_read > 0)
        turn_away(visitor, "the request was broken off", cause);
    else
        km_visitor_dismiss(visitor);
}

static void on_deadline(void *owner) {
    on_broken(owner, "it had shown no ticket after 30 s");
}

static void open_tunnel(km_visitor *visitor) {
    km_arrival *arrival = &visitor->arrival;
    if (arrival->is_tls || arrival->tunnel_port != 0 ||
        !km_authority_parse(visitor->reader.head.target, &arrival->tunnel_host, &arrival->tunnel_port) ||
        arrival->tunnel_port == 0) {
        km_visitor_refuse(visitor,
                          &(km_error){KM_E_BAD_REQUEST, "CONNECT must come first, and name HOST:PORT"});
        return;
    }
    km_h1_write_head(km_stream_output(visitor->stream), &(km_head){.status = 200}, KM_FRAMED_BY_LENGTH, NULL);
    km_h1_reader_close(&visitor->reader);
    visitor->bytes_read = 0;
    km_visitor_greet(visitor);
}

/* Only a CONNECT is taken off the stream. */
static size_t on_head_data(void *owner, km_slice data) {
    km_visitor *visitor = owner;
    km_slice rest = km_slice_skip(data, visitor->bytes_read);
    km_error fault;
    km_h1_event event = rest.len > 0 ? km_h1_reader_read(&visitor->reader, &rest, &fault) : KM_H1_MORE;
    size_t read = visitor->bytes_read = data.len - rest.len;
    if (event == KM_H1_MORE)
        return 0;
    if (event == KM_H1_FAULT) {
        visitor->reader.head = (km_head){0};
        km_error_prefix(&fault, "the request is malformed");
        km_visitor_refuse(visitor, &fault);
    } else if (km_slice_eq(visitor->reader.head.method, KM_SLICE("CONNECT"))) {
        open_tunnel(visitor);
        return read;
    } else {
        km_visitor_send_on(visitor);
    }
    return 0;
}

static void read_head(void *owner) {
    static const km_stream_events reading = {
        .on_data = on_head_data, .on_deadline = on_deadline, .on_error = on_broken};
    km_visitor_listen(owner, &reading);
}

static bool choose_leaf(km_tls_greeter *greeter, const char *server_name, km_leaf *leaf) {
    km_visitor *visitor = KM_OWNER(greeter, km_visitor, greeter);
    km_host name = visitor->arrival.tunnel_host;
    if (server_name != NULL && !km_host_parse(km_slice_of(server_name), &name))
        return false;
    visitor->arrival.server_name = name;
    km_ca *ca = km_return_door_ca(visitor->door);
    km_error unused;
    return name.len > 0 && ca != NULL && !km_failed(km_ca_leaf(ca, &name, time(NULL), leaf, &unused));
}

static void on_handshake_failed(void *owner, const char *cause) {
    turn_away(owner,
              "the TLS handshake failed, as it does if the judge sends no server name or doesn't trust the "
              "lasting CA",
              cause);
}

static void on_handshake_deadline(void *owner) {
    turn_away(owner, "the TLS handshake failed", "it was unfinished after 30 s");
}

static void terminate_tls(km_visitor *visitor) {
    static const km_stream_events handshaking = {
        .on_ready = read_head, .on_deadline = on_handshake_deadline, .on_error = on_handshake_failed};
    visitor->arrival.is_tls = true;
    visitor->greeter = (km_tls_greeter){.choose_leaf = choose_leaf, .is_http1_only = true};
    km_visitor_listen(visitor, &handshaking);
    km_stream_start_tls(visitor->stream, km_tls_accept(visitor->door->tls, &visitor->greeter));
}

static size_t on_first_bytes(void *owner, km_slice data) {
    km_sniffed protocol = km_sniff(data);
    if (protocol == KM_SNIFF_TLS)
        terminate_tls(owner);
    else if (protocol != KM_SNIFF_MORE)
        read_head(owner);
    return 0;
}

void km_visitor_greet(km_visitor *visitor) {
    static const km_stream_events sniffing = {
        .on_data = on_first_bytes, .on_deadline = on_deadline, .on_error = on_broken};
    km_h1_reader_open(&visitor->reader, HTTP_REQUEST, NULL, NULL);
    visitor->arrival.request = &visitor->reader.head;
    km_visitor_listen(visitor, &sniffing);
}
