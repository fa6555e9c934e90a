/* Opens a byte stream to an origin: directly, or through an HTTP proxy with CONNECT. */
#pragma once

#include "base/host.h"
#include "proxy/wire/dial.h"

typedef struct km_tunnel km_tunnel;

/* What to dial. Only these addresses are: a second lookup of the name could answer differently. */
typedef struct {
    km_addresses addresses; /* the origin's, or the proxy's */
    const km_host *proxy;   /* NULL for none */
    uint16_t proxy_port;
    const km_buffer *proxy_authorization; /* holds a key, which may be renewed; may be empty */
    bool is_judge;                        /* the proxy is one, so a 403 is its verdict */
    bool forwards;                        /* the proxy is sent each request itself, and no CONNECT */
} km_way;

/* What `host` and `way` point to must outlive the tunnel. A failure names the origin, or the proxy. */
km_tunnel *km_tunnel_start(km_share *share, const km_host *host, uint16_t port, const km_way *way,
                           const km_dial_events *events, void *owner);
void km_tunnel_cancel(km_tunnel *tunnel);
