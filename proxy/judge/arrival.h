/* A request as it has come to `judge.return`, and how it may differ from the one that its ticket is for. */
#pragma once

#include "proxy/wire/pool.h"

typedef struct {
    const km_head *request;
    bool is_tls;
    km_host server_name; /* these are empty, or 0, where the connection gave none */
    km_host tunnel_host;
    uint16_t tunnel_port;
} km_arrival;

/* What is not as it was sent, as in "its host"; or NULL. Other fields than Host don't count, since proxies
 * add and drop some, and none of them goes on to the origin. */
const char *km_arrival_difference(const km_arrival *arrival, const km_origin *origin, const km_head *sent);
