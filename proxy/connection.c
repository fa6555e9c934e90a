/* A connection's admission, its records and its end. */
#include "proxy/connection.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/sandbox_network.h"
#include "proxy/connection_state.h"
#include "proxy/dns_server.h"
#include "proxy/exchange.h"
#include "proxy/record.h"
#include "proxy/registry/stock.h"
#include "proxy/relay.h"
#include "proxy/wire/h1_server.h"
#include "proxy/wire/h2_server.h"

void km_connection_decide(const km_connection *connection, const km_host *host, km_verdict *verdict) {
    const km_client *client = &connection->client;
    if (connection->bar != NULL) {
        *verdict = *connection->bar;
        return;
    }
    km_decide_connection(client->run->task, host, client->port, verdict);
    km_stock_admit(client->run, host, client->port, verdict);
}

void km_connection_bar(km_connection *connection, const km_verdict *verdict) {
    if (connection->bar != NULL)
        return;
    connection->client.bar = connection->bar = KM_NEW(km_verdict);
    *connection->bar = *verdict;
}

static void count_denial(const km_connection *connection, const km_verdict *verdict) {
    const km_client *client = &connection->client;
    km_run_count_denial(client->run, &(km_denial){.verdict = verdict,
                                                  .host = &client->host,
                                                  .port = client->port,
                                                  .process = &client->process});
}

/* Nothing waits on this record: a connection that isn't relayed leads nowhere by itself. */
static void record_unrelayed(km_connection *connection, const km_host *host, const char *protocol) {
    km_verdict verdict;
    km_connection_decide(connection, host, &verdict);
    if (verdict.decision != KM_DENY && verdict.protocol != KM_PROTOCOL_HTTP)
        km_verdict_deny(&verdict, KM_E_PROTOCOL_NOT_ALLOWED, "%s is allowed on this port only as protocol %s",
                        host->text, km_protocol_name(verdict.protocol));
    km_client_record(&connection->client, host, &verdict, protocol, NULL, NULL);
    connection->is_recorded = true;
}

/* Even a connection that never spoke, as in a port scan, leaves a record and counts if it was denied. */
void km_connection_end(km_connection *connection) {
    if (!connection->is_recorded)
        record_unrelayed(connection, &connection->client.host, "tcp");
    if (!connection->is_counted) {
        km_verdict verdict;
        km_connection_decide(connection, &connection->client.host, &verdict);
        if (verdict.decision == KM_DENY)
            count_denial(connection, &verdict);
    }
    if (connection->stream != NULL)
        km_stream_close(connection->stream, KM_CLOSE_RESET);
    km_job_cancel(&connection->receipt.job);
    DL_DELETE(connection->client.run->connections, connection);
    km_hello_free(connection->hello);
    km_process_drop(&connection->client.process);
    free(connection->bar);
    free(connection);
}

static void on_refusal_recorded(km_job *job) {
    km_connection_end(KM_OWNER(job, km_connection, receipt.job));
}

static void on_error_while_refusing(void *owner, const char *cause) {
    (void)owner, (void)cause;
}

static void record_refusal(km_connection *connection) {
    static const km_stream_events waiting = {.on_error = on_error_while_refusing};
    const km_client *client = &connection->client;
    km_stream_own(connection->stream, &waiting, connection);
    km_stream_set_reading(connection->stream, false);
    connection->is_recorded = connection->is_counted = true;
    connection->receipt.job.run = on_refusal_recorded;
    km_client_record(client, &client->host, connection->bar, client->is_tls ? "tls" : "tcp", NULL,
                     &connection->receipt);
    count_denial(connection, connection->bar);
}

void km_connection_refuse(km_connection *connection, km_code code, const char *reason) {
    km_verdict verdict;
    km_connection_decide(connection, &connection->client.host, &verdict);
    if (verdict.decision != KM_DENY)
        km_verdict_deny(&verdict, code, "%s", reason);
    km_connection_bar(connection, &verdict);
    if (code == KM_E_RATE_LIMITED) /* its socket is wanted back */
        connection->expects_owner = false;
    km_connection_await_owner(connection, record_refusal);
}

static void on_request(void *owner, km_leg *leg, km_head *request, const km_error *fault) {
    km_connection *connection = owner;
    if (!connection->is_recorded) { /* plain HTTP names its host only now */
        km_host host;
        uint16_t port = 0;
        bool has_name = connection->bar == NULL && km_authority_parse(request->authority, &host, &port);
        record_unrelayed(connection, has_name ? &host : &connection->client.host, "http");
    }
    connection->is_counted = true;
    km_exchange_begin(&connection->client, leg, request, fault);
}

static void on_fault(void *owner, const km_error *fault) {
    km_connection *connection = owner;
    const km_client *client = &connection->client;
    km_verdict verdict;
    km_verdict_deny(&verdict, fault->code, "%s", fault->reason);
    km_client_record(client, &client->host, &verdict, client->is_tls ? "https" : "http", NULL, NULL);
    connection->is_recorded = true;
    count_denial(connection, &verdict);
}

static void on_close(void *owner) {
    km_connection_end(owner);
}

static const km_server_events server_events = {
    .on_request = on_request, .on_fault = on_fault, .on_close = on_close};

static void on_next_request(void *owner, km_stream *stream) {
    const km_connection *connection = owner;
    connection->on_next_request(connection->client.run->worker, stream, &connection->client.peer);
}

static const km_server_events one_request_events = {
    .on_request = on_request, .on_fault = on_fault, .on_close = on_close, .on_next_request = on_next_request};

static km_stream *take_stream(km_connection *connection) {
    km_stream *stream = connection->stream;
    connection->stream = NULL;
    connection->client.stream = stream;
    return stream;
}

static void serve_http(km_connection *connection) {
    if (connection->client.is_tls)
        record_unrelayed(connection, &connection->client.host, "https");
    connection->server = (connection->client.is_http2 ? km_h2_serve : km_h1_serve)(
        take_stream(connection), connection->on_next_request != NULL ? &one_request_events : &server_events,
        connection);
    if (connection->client.run->is_winding_up)
        km_connection_wind_up(connection);
}

void km_connection_serve_http(km_connection *connection, bool is_http2) {
    connection->client.is_http2 = is_http2;
    km_connection_await_owner(connection, serve_http);
}

static void serve_relay(km_connection *connection) {
    km_verdict verdict;
    km_connection_decide(connection, &connection->client.host, &verdict);
    if (verdict.decision == KM_DENY ||
        verdict.protocol == KM_PROTOCOL_HTTP) { /* by a reload, while it waited */
        km_connection_refuse(connection, KM_E_PROTOCOL_NOT_ALLOWED, "the connection is no longer relayed");
        return;
    }
    connection->is_recorded = connection->is_counted = true;
    connection->is_relayed = true;
    connection->server =
        km_relay_serve(&connection->client, take_stream(connection), &verdict, &server_events, connection);
}

void km_connection_relay(km_connection *connection) {
    km_connection_await_owner(connection, serve_relay);
}

static void serve_dns(km_connection *connection) {
    connection->is_recorded = connection->is_counted = true; /* each query is, instead */
    connection->server =
        km_dns_serve(connection->client.run, take_stream(connection), &server_events, connection);
}

void km_connection_admit(km_connection *connection, bool is_dns) {
    km_verdict verdict;
    km_connection_decide(connection, &connection->client.host, &verdict);
    if (connection->bar != NULL &&
        (is_dns || !km_connections_have_room_to_explain(&connection->client.run->share)))
        km_connection_refuse(connection, verdict.code, verdict.reason);
    else if (is_dns)
        serve_dns(connection);
    else if (connection->on_next_request != NULL)
        serve_http(connection);
    else if (verdict.decision != KM_DENY && verdict.protocol == KM_PROTOCOL_TCP)
        km_connection_relay(connection);
    else
        km_connection_greet(connection, verdict.decision != KM_DENY);
}

km_connection *km_connection_new(km_run *run, uint16_t port) {
    km_connection *connection = KM_NEW(km_connection);
    DL_APPEND(run->connections, connection);
    connection->client = (km_client){.run = run, .id = ++run->totals.connections, .port = port};
    return connection;
}

void km_connection_begin(km_run *run, int fd, const km_destination *destination) {
    km_connection *connection = km_connection_new(run, destination->port);
    km_names_host(run->names, &destination->address, &connection->client.host);
    connection->stream = km_stream_accept(&run->share, fd);
    bool is_dns = destination->port == KM_SANDBOX_PROXY_PORT;
    if (!is_dns) {
        km_connection_ask_owner(connection, destination);
        km_connection_bar_if_metadata(connection, &destination->address);
    }
    km_connection_bar_if_over_limit(connection);

    if (connection->stream == NULL || km_connection_must_go(connection))
        km_connection_end(connection);
    else if (!destination->is_known)
        km_connection_refuse(connection, KM_E_PROTOCOL_NOT_ALLOWED,
                             "the connection's destination is unknown");
    else
        km_connection_admit(connection, is_dns);
}

void km_connections_abort(km_run *run) {
    km_error why;
    km_error_set(&why, KM_E_SYSTEM, "the run ended");
    for (km_connection *connection = run->connections, *next = NULL; connection != NULL; connection = next) {
        next = connection->next;
        km_connection_stop_waiting(connection);
        if (connection->server != NULL)
            connection->server->abort(connection->server, &why);
        else
            km_connection_end(connection);
    }
}

void km_connections_review(km_run *run) {
    for (km_connection *connection = run->connections, *next = NULL; connection != NULL; connection = next) {
        next = connection->next;
        if (connection->is_relayed)
            km_relay_review(connection->server);
    }
}

bool km_connections_are_delivering(const km_run *run) {
    for (const km_connection *connection = run->connections; connection != NULL;
         connection = connection->next) {
        const km_server *server = connection->server;
        if (connection->after_owner != NULL ||
            (server != NULL && server->is_delivering != NULL && server->is_delivering(server)))
            return true;
    }
    return km_stream_any_closing_upstream(&run->share);
}
