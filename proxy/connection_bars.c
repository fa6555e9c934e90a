/* What bars a connection before it has said anything: its run's limits, or its address. */
#include "proxy/connection_state.h"

enum {
    MAX_CONNECTIONS = 4096,
    SPARE_CONNECTIONS = 32, /* past a limit, these are kept just long enough to name it in a refusal */
};

static size_t spare_connections(const km_share *share, size_t socket_limit) {
    return share->descriptors.commons != NULL ? KM_MIN(SPARE_CONNECTIONS, socket_limit / 4)
                                              : SPARE_CONNECTIONS;
}

/* Each connection may need a socket upstream too. */
static size_t connection_limit(const km_share *share, size_t socket_limit) {
    return KM_MIN(MAX_CONNECTIONS, (socket_limit - spare_connections(share, socket_limit)) / 2);
}

static bool is_in_others_way(const km_share *share) {
    return share->descriptors.commons != NULL && share->sockets > km_share_socket_limit(share);
}

bool km_connection_must_go(const km_connection *connection) {
    return connection->bar != NULL && is_in_others_way(&connection->client.run->share);
}

void km_connection_bar_if_over_limit(km_connection *connection) {
    const km_share *share = &connection->client.run->share;
    km_verdict verdict;
    size_t socket_limit = km_share_socket_limit(share);
    if (share->client_sockets > connection_limit(share, socket_limit))
        km_verdict_deny(&verdict, KM_E_RATE_LIMITED, "this run is at its limit of %zu connections",
                        connection_limit(share, socket_limit));
    else if (is_in_others_way(share))
        km_verdict_deny(&verdict, KM_E_RATE_LIMITED, "this run is at its limit of descriptors");
    else if (km_share_is_spent(share))
        km_verdict_deny(&verdict, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON);
    else
        return;
    km_connection_bar(connection, &verdict);
}

/* Whatever name it goes on to give, a connection to a metadata address is refused as such. */
void km_connection_bar_if_metadata(km_connection *connection, const km_address *address) {
    if (!km_address_is_metadata(address))
        return;
    km_verdict verdict;
    km_host_from_address(address, &connection->client.host);
    km_decide_name(connection->client.run->task, &connection->client.host, &verdict);
    km_connection_bar(connection, &verdict);
}

bool km_connections_have_room_to_explain(const km_share *share) {
    size_t socket_limit = km_share_socket_limit(share);
    return share->client_sockets <=
               connection_limit(share, socket_limit) + spare_connections(share, socket_limit) &&
           !km_share_is_overdrawn(share);
}
