#include "proxy/connection.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/sandbox_network.h"
#include "proxy/dns_server.h"
#include "proxy/exchange.h"
#include "proxy/record.h"
#include "proxy/wire/h1_server.h"
#include "proxy/wire/sniff.h"
#include "proxy/wire/tls.h"

enum {
    MAX_CONNECTIONS = 4096,
    SPARE_CONNECTIONS = 32, /* past the limit, these are kept just long enough to name it in a refusal */
    /* A client that waits for the server to speak first learns this soon that its destination is denied. */
    DENIED_SILENCE_MS = 3000,
};

typedef struct km_connection {
    km_client client;
    km_stream *stream; /* until a server has it */
    km_server *server;
    km_tls_greeter greeter;
    km_verdict *bar;
    km_receipt receipt;
    bool is_recorded, has_had_request;
    struct km_connection *prev, *next;
} km_connection;

static void decide(const km_connection *connection, const km_host *host, km_verdict *verdict) {
    if (connection->bar != NULL)
        *verdict = *connection->bar;
    else
        km_decide_connection(connection->client.run->task, host, connection->client.port, verdict);
}

static void record(km_connection *connection, const km_host *host, const km_verdict *verdict,
                   const char *protocol, km_receipt *receipt) {
    km_run *run = connection->client.run;
    km_run_record_decision(run, "connect", verdict);
    km_record_number(run->chain, "conn", connection->client.id);
    km_record_word(run->chain, "protocol", protocol);
    km_run_record_target(run, host, connection->client.port);
    km_run_commit(run, receipt);
    connection->is_recorded = true;
}

static void count_denial(const km_connection *connection, const km_verdict *verdict) {
    const km_client *client = &connection->client;
    km_run_count_denial(client->run,
                        &(km_denial){.verdict = verdict, .host = &client->host, .port = client->port});
}

/* Nothing waits on this record: a connection leads nowhere by itself, and each request has its own. */
static void record_named(km_connection *connection, const km_host *host, const char *protocol) {
    km_verdict verdict;
    decide(connection, host, &verdict);
    record(connection, host, &verdict, protocol, NULL);
}

/* Even a connection that never spoke, as in a port scan, leaves a record and counts if it was denied. */
static void end_connection(void *owner) {
    km_connection *connection = owner;
    if (!connection->is_recorded)
        record_named(connection, &connection->client.host, "tcp");
    if (!connection->has_had_request) {
        km_verdict verdict;
        decide(connection, &connection->client.host, &verdict);
        if (verdict.decision != KM_ALLOW)
            count_denial(connection, &verdict);
    }
    if (connection->stream != NULL)
        km_stream_close(connection->stream, KM_CLOSE_RESET);
    km_job_cancel(&connection->receipt.job);
    DL_DELETE(connection->client.run->connections, connection);
    free(connection->bar);
    free(connection);
}

/* A connection keeps the first reason that it is barred for. */
static void bar(km_connection *connection, const km_verdict *verdict) {
    if (connection->bar != NULL)
        return;
    connection->client.bar = connection->bar = KM_NEW(km_verdict);
    *connection->bar = *verdict;
}

static void on_refusal_recorded(km_job *job) {
    end_connection(KM_OWNER(job, km_connection, receipt.job));
}

static void on_error_while_refusing(void *owner, const char *cause) {
    (void)owner, (void)cause;
}

/* Resets a connection that can't be given a readable refusal. If its destination is denied anyway, the
 * record says that instead. */
static void refuse(km_connection *connection, km_code code, const char *reason, const char *detail) {
    static const km_stream_events waiting = {.on_error = on_error_while_refusing};
    km_verdict verdict;
    decide(connection, &connection->client.host, &verdict);
    if (verdict.decision == KM_ALLOW)
        km_verdict_deny(&verdict, code, "%s%s", reason, detail);
    bar(connection, &verdict);
    km_stream_own(connection->stream, &waiting, connection);
    km_stream_set_reading(connection->stream, false);
    connection->receipt.job.run = on_refusal_recorded;
    record(connection, &connection->client.host, &verdict, connection->client.is_tls ? "tls" : "tcp",
           &connection->receipt);
}

static void on_request(void *owner, km_leg *leg, km_head *request, const km_error *fault) {
    km_connection *connection = owner;
    if (!connection->is_recorded) { /* plain HTTP names its host only now */
        km_host host;
        uint16_t port = 0;
        bool has_name = connection->bar == NULL && km_authority_parse(request->authority, &host, &port);
        record_named(connection, has_name ? &host : &connection->client.host, "http");
    }
    connection->has_had_request = true;
    km_exchange_begin(&connection->client, leg, request, fault);
}

static const km_server_events server_events = {on_request, end_connection};

static void serve_http(km_connection *connection) {
    connection->server = km_h1_serve(connection->stream, &server_events, connection);
    connection->stream = NULL;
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
        if (connection->bar == NULL || connection->bar->code != KM_E_METADATA)
            connection->client.host = named;
        return true;
    }
    bar(connection, &verdict);
    return false;
}

static void on_handshake_done(void *owner) {
    km_connection *connection = owner;
    record_named(connection, &connection->client.host, "https");
    serve_http(connection);
}

static void on_handshake_deadline(void *owner) {
    refuse(owner, KM_E_BAD_REQUEST, "the TLS handshake was unfinished at the limit of 30 s", "");
}

static void on_handshake_failed(void *owner, const char *cause) {
    refuse(owner, KM_E_BAD_REQUEST,
           "the TLS handshake failed, as it does if the client doesn't trust the run's CA: ", cause);
}

static void start_tls(km_connection *connection) {
    static const km_stream_events handshaking = {
        .on_ready = on_handshake_done, .on_deadline = on_handshake_deadline, .on_error = on_handshake_failed};
    km_run *run = connection->client.run;
    if (run->tls == NULL)
        run->tls = km_tls_server_context();
    connection->client.is_tls = true;
    connection->greeter.choose_leaf = choose_leaf;
    km_stream_own(connection->stream, &handshaking, connection);
    km_stream_set_deadline(connection->stream, KM_HANDSHAKE_TIMEOUT_MS);
    km_stream_start_tls(connection->stream, km_tls_accept(run->tls, &connection->greeter));
}

static size_t on_first_bytes(void *owner, km_slice data) {
    km_connection *connection = owner;
    km_sniffed protocol = km_sniff(data);
    /* On HTTP's own port even nonsense gets a 400 that says so. */
    if (protocol == KM_SNIFF_HTTP || (protocol == KM_SNIFF_OTHER && connection->client.port == 80))
        serve_http(connection);
    else if (protocol == KM_SNIFF_TLS)
        start_tls(connection);
    else if (protocol == KM_SNIFF_OTHER)
        refuse(connection, KM_E_PROTOCOL_NOT_ALLOWED, "the client speaks neither HTTP nor TLS", "");
    return 0;
}

static void on_silence(void *owner) {
    refuse(owner, KM_E_PROTOCOL_NOT_ALLOWED, "the client spoke neither HTTP nor TLS within 30 s", "");
}

static void on_gone_unheard(void *owner, const char *cause) {
    (void)cause;
    end_connection(owner);
}

static void sniff(km_connection *connection) {
    static const km_stream_events sniffing = {
        .on_data = on_first_bytes, .on_deadline = on_silence, .on_error = on_gone_unheard};
    km_verdict verdict;
    decide(connection, &connection->client.host, &verdict);
    km_stream_own(connection->stream, &sniffing, connection);
    km_stream_set_deadline(connection->stream,
                           verdict.decision == KM_ALLOW ? KM_HEAD_TIMEOUT_MS : DENIED_SILENCE_MS);
}

static void serve_dns(km_connection *connection) {
    connection->is_recorded = connection->has_had_request = true; /* each query gets a record instead */
    connection->server = km_dns_serve(connection->client.run, connection->stream, &server_events, connection);
    connection->stream = NULL;
}

/* Each connection may need a socket upstream too. */
static size_t connection_limit(const km_share *share) {
    return KM_MIN(MAX_CONNECTIONS, (share->max_sockets - SPARE_CONNECTIONS) / 2);
}

static void bar_if_over_limit(km_connection *connection, const km_share *share) {
    km_verdict verdict;
    if (share->client_sockets > connection_limit(share))
        km_verdict_deny(&verdict, KM_E_RATE_LIMITED, "this run is at its limit of %zu connections",
                        connection_limit(share));
    else if (km_share_is_spent(share))
        km_verdict_deny(&verdict, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON);
    else
        return;
    bar(connection, &verdict);
}

/* Whatever name it goes on to give, a connection to a metadata address is refused as such. */
static void bar_if_metadata(km_connection *connection, const km_address *address) {
    if (!km_address_is_metadata(address))
        return;
    km_verdict verdict;
    km_host_from_address(address, &connection->client.host);
    km_decide_name(connection->client.run->task, &connection->client.host, &verdict);
    bar(connection, &verdict);
}

void km_connection_begin(km_run *run, int fd, const km_destination *destination) {
    km_connection *connection = KM_NEW(km_connection);
    DL_APPEND(run->connections, connection);
    connection->client = (km_client){.run = run, .id = ++run->totals.connections, .port = destination->port};
    km_names_host(run->names, &destination->address, &connection->client.host);
    connection->stream = km_stream_accept(&run->share, fd);
    bool is_dns = destination->port == KM_SANDBOX_PROXY_PORT;
    if (!is_dns)
        bar_if_metadata(connection, &destination->address);
    bar_if_over_limit(connection, &run->share);

    if (connection->stream == NULL)
        end_connection(connection);
    else if (!destination->is_known)
        refuse(connection, KM_E_PROTOCOL_NOT_ALLOWED, "the connection's destination is unknown", "");
    else if (run->share.client_sockets > connection_limit(&run->share) + SPARE_CONNECTIONS ||
             (is_dns && connection->bar != NULL))
        refuse(connection, KM_E_RATE_LIMITED, "", "");
    else if (is_dns)
        serve_dns(connection);
    else
        sniff(connection);
}

void km_connections_abort(km_run *run) {
    km_error why;
    km_error_set(&why, KM_E_SYSTEM, "the run ended");
    while (run->connections != NULL) {
        km_connection *connection = run->connections;
        if (connection->server != NULL)
            connection->server->abort(connection->server, &why);
        else
            end_connection(connection);
    }
}
