#include "proxy/wire/connector.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/wire/tls.h"

struct km_connector {
    km_origin_entry *entry;
    km_connected_fn *on_done;
    void *owner;
    km_tunnel *tunnel;
    km_stream *stream;
    km_address address;
};

static void abandon(km_connector *connector, bool has_failed) {
    if (connector->tunnel != NULL)
        km_tunnel_cancel(connector->tunnel);
    if (connector->stream != NULL)
        km_stream_close(connector->stream, KM_CLOSE_NOW);
    km_pool_abandon(connector->entry, has_failed);
    free(connector);
}

void km_connector_cancel(km_connector *connector) {
    abandon(connector, false);
}

static void on_failed(void *owner, const km_error *err) {
    km_connector *connector = owner;
    connector->tunnel = NULL;
    connector->on_done(connector->owner, NULL, err);
    abandon(connector, true);
}

static void on_ready(void *owner) {
    km_connector *connector = owner;
    connector->on_done(connector->owner,
                       km_pool_adopt(connector->entry, connector->stream, &connector->address), NULL);
    free(connector);
}

static void fail_handshake(km_connector *connector, km_code code, const char *cause) {
    const km_origin *origin = km_pool_origin(connector->entry);
    km_error err;
    km_error_set(&err, code, "no verified TLS with %s port %u: %s", origin->host.text, origin->port, cause);
    on_failed(connector, &err);
}

static void on_handshake_error(void *owner, const char *cause) {
    fail_handshake(owner, KM_E_UPSTREAM_TLS, cause);
}

static void on_handshake_deadline(void *owner) {
    fail_handshake(owner, KM_E_UPSTREAM_TIMEOUT, "the handshake was unfinished after 30 s");
}

static void on_connected(void *owner, km_stream *stream, const km_address *address) {
    static const km_stream_events handshaking = {
        .on_ready = on_ready, .on_deadline = on_handshake_deadline, .on_error = on_handshake_error};
    km_connector *connector = owner;
    connector->tunnel = NULL;
    connector->stream = stream;
    connector->address = *address;
    if (!km_pool_origin(connector->entry)->is_tls) {
        on_ready(connector);
        return;
    }
    km_stream_own(stream, &handshaking, connector);
    km_stream_set_deadline(stream, KM_HANDSHAKE_TIMEOUT_MS);
    km_stream_start_tls(stream, km_pool_new_tls(connector->entry));
}

km_connector *km_connector_start(km_pool *pool, const km_origin *origin, const km_way *way,
                                 km_connected_fn *on_done, void *owner) {
    static const km_dial_events events = {on_connected, on_failed};
    km_connector *connector = KM_NEW(km_connector);
    connector->entry = km_pool_begin(pool, origin);
    connector->on_done = on_done;
    connector->owner = owner;
    connector->tunnel = km_tunnel_start(km_pool_share(pool), &km_pool_origin(connector->entry)->host,
                                        origin->port, way, &events, connector);
    return connector;
}
