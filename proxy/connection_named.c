/* A connection whose client asked for its destination by name, as one asks a proxy; and winding up. */
#include "proxy/connection_state.h"

void km_connection_begin_named(km_run *run, km_stream *stream, const km_named_destination *destination) {
    km_connection *connection = km_connection_new(run, destination->port);
    connection->stream = stream;
    connection->client.host = destination->host;
    connection->client.peer = destination->peer;
    connection->client.is_named = true;
    if (destination->host.is_literal)
        km_connection_bar_if_metadata(connection, &destination->host.address);
    km_connection_bar_if_over_limit(connection);
    if (km_connection_must_go(connection)) {
        km_connection_end(connection);
        return;
    }
    if (destination->is_tunnel) {
        /* This opens nothing yet. A refusal comes inside the tunnel, where the client shows its reason. */
        km_buffer_add_text(km_stream_output(stream), "HTTP/1.1 200 Connection established\r\n\r\n");
    } else {
        connection->client.is_tls = destination->is_tls;
        connection->on_next_request = destination->on_next_request;
    }
    km_connection_admit(connection, false);
}

void km_connection_take_server_name(km_connection *connection, const km_host *name) {
    km_client *client = &connection->client;
    if (client->is_named && !km_host_eq(name, &client->host)) {
        km_verdict verdict;
        km_verdict_deny(&verdict, KM_E_HOST_MISMATCH, "the TLS server name is %s, but CONNECT named %s",
                        name->text, client->host.text);
        km_connection_bar(connection, &verdict);
    } else if (connection->bar == NULL || connection->bar->code != KM_E_METADATA) {
        client->host = *name;
    }
}

void km_connection_wind_up(const km_connection *connection) {
    if (connection->server != NULL && connection->server->wind_up != NULL)
        connection->server->wind_up(connection->server);
}

void km_connections_wind_up(km_run *run) {
    run->is_winding_up = true;
    for (const km_connection *each = run->connections; each != NULL; each = each->next)
        km_connection_wind_up(each);
}
