/* A connection's first bytes: which protocol it speaks, for which name, and the TLS handshake. */
#include "base/memory.h"
#include "proxy/connection_state.h"
#include "proxy/wire/sniff.h"

/* A client that waits for the server to speak first learns this soon that its destination is denied. */
enum { DENIED_SILENCE_MS = 3000, HTTP_PORT = 80 };

static SSL_CTX *tls_context(km_run *run) {
    if (run->tls == NULL)
        run->tls = km_tls_server_context();
    return run->tls;
}

static bool choose_leaf(km_tls_greeter *greeter, const char *server_name, km_leaf *leaf) {
    km_connection *connection = KM_OWNER(greeter, km_connection, greeter);
    km_host named = connection->client.host;
    km_verdict verdict;
    km_error err;
    if (server_name != NULL && !km_host_parse(km_slice_of(server_name), &named)) {
        km_verdict_deny(&verdict, KM_E_BAD_REQUEST, "the TLS server name is not a host name");
    } else if (km_failed(km_ca_leaf(connection->client.run->ca, &named, time(NULL), leaf, &err))) {
        km_verdict_deny(&verdict, KM_E_BAD_REQUEST, "%s", err.reason);
    } else {
        km_connection_take_server_name(connection, &named);
        return true;
    }
    km_connection_bar(connection, &verdict);
    return false;
}

static void on_handshake_done(void *owner) {
    km_connection *connection = owner;
    km_connection_serve_http(connection, km_tls_chose_http2(km_stream_tls(connection->stream)));
}

static void on_handshake_deadline(void *owner) {
    km_connection_refuse(owner, KM_E_BAD_REQUEST, "the TLS handshake was unfinished at the limit of 30 s");
}

static void on_handshake_failed(void *owner, const char *cause) {
    KM_AUTO(km_free_drop)
    char *reason =
        km_format("the TLS handshake failed, as it does if the client doesn't trust the run's CA: %s", cause);
    km_connection_refuse(owner, KM_E_BAD_REQUEST, reason);
}

static void terminate_tls(km_connection *connection) {
    static const km_stream_events handshaking = {
        .on_ready = on_handshake_done, .on_deadline = on_handshake_deadline, .on_error = on_handshake_failed};
    connection->greeter.choose_leaf = choose_leaf;
    km_stream_own(connection->stream, &handshaking, connection);
    km_stream_set_deadline(connection->stream, KM_HANDSHAKE_TIMEOUT_MS);
    km_stream_start_tls(connection->stream,
                        km_tls_accept(tls_context(connection->client.run), &connection->greeter));
}

/* Takes nothing: the greeting is still to be relayed, or answered. */
static size_t on_hello_data(void *owner, km_slice data) {
    km_connection *connection = owner;
    km_host host = connection->client.host;
    km_hello_state state = km_hello_read(connection->hello, data, &host);
    if (state == KM_HELLO_MORE)
        return 0;
    km_hello_free(connection->hello);
    connection->hello = NULL;
    if (state != KM_HELLO_INVALID && connection->client.is_named)
        km_connection_take_server_name(connection, &host);
    km_verdict verdict;
    km_connection_decide(connection, &host, &verdict);
    if (state != KM_HELLO_INVALID && verdict.decision != KM_DENY && verdict.protocol == KM_PROTOCOL_TLS) {
        connection->client.host = host;
        km_connection_relay(connection);
    } else {
        terminate_tls(connection);
    }
    return 0;
}

/* Only a task that has a `tls` rule pays for reading the greeting twice. */
static void meet_tls(km_connection *connection) {
    static const km_stream_events reading_hello = {
        .on_data = on_hello_data, .on_deadline = on_handshake_deadline, .on_error = on_handshake_failed};
    km_run *run = connection->client.run;
    connection->client.is_tls = true;
    if (km_share_is_overdrawn(&run->share)) { /* it was admitted earlier, while it cost nothing */
        km_connection_refuse(connection, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON);
        return;
    }
    if (!run->task->relays_tls) {
        terminate_tls(connection);
        return;
    }
    connection->hello = km_hello_new(&run->share, tls_context(run));
    km_stream_own(connection->stream, &reading_hello, connection);
    km_stream_set_deadline(connection->stream, KM_HANDSHAKE_TIMEOUT_MS);
}

static size_t on_first_bytes(void *owner, km_slice data) {
    km_connection *connection = owner;
    km_sniffed protocol = km_sniff(data);
    if (protocol == KM_SNIFF_TLS)
        meet_tls(connection);
    else if (protocol == KM_SNIFF_OTHER &&
             connection->client.port != HTTP_PORT) /* there, nonsense gets a 400 */
        km_connection_refuse(
            connection, KM_E_PROTOCOL_NOT_ALLOWED,
            "the client speaks neither HTTP nor TLS, which needs a rule with 'protocol: tcp'");
    else if (protocol != KM_SNIFF_MORE)
        km_connection_serve_http(connection, protocol == KM_SNIFF_HTTP2);
    return 0;
}

static void on_silence(void *owner) {
    km_connection_refuse(owner, KM_E_PROTOCOL_NOT_ALLOWED,
                         "the client spoke neither HTTP nor TLS within the limit of 30 s");
}

static void on_gone_unheard(void *owner, const char *cause) {
    (void)cause;
    km_connection_end(owner);
}

void km_connection_greet(km_connection *connection, bool is_allowed) {
    static const km_stream_events sniffing = {
        .on_data = on_first_bytes, .on_deadline = on_silence, .on_error = on_gone_unheard};
    km_stream_own(connection->stream, &sniffing, connection);
    km_stream_set_deadline(connection->stream, is_allowed ? KM_HEAD_TIMEOUT_MS : DENIED_SILENCE_MS);
}
