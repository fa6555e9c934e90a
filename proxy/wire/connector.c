#include "proxy/wire/connector.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/wire/dial.h"
#include "proxy/wire/tls.h"

struct km_connector {
    km_origin_entry *entry;
    km_connected_fn *on_done;
    void *owner;
    km_dial *dial;
    km_stream *stream;
    km_address address;
};

void km_connector_cancel(km_connector *connector) {
    if (connector->dial != NULL)
        km_dial_cancel(connector->dial);
    if (connector->stream != NULL)
        km_stream_close(connector->stream, KM_CLOSE_NOW);
    km_pool_release(connector->entry);
    free(connector);
}

static void fail(km_connector *connector, km_code code, const char *what, const char *cause) {
    const km_origin *origin = km_pool_origin(connector->entry);
    km_error err;
    km_error_set(&err, code, "%s %s port %u: %s", what, origin->host.text, origin->port, cause);
    connector->on_done(connector->owner, NULL, &err);
    km_connector_cancel(connector);
}

static void on_ready(void *owner) {
    km_connector *connector = owner;
    km_link *link = km_pool_adopt(connector->entry, connector->stream, &connector->address);
    connector->stream = NULL;
    connector->on_done(connector->owner, link, NULL);
    km_connector_cancel(connector);
}

static void on_handshake_failed(void *owner, const char *cause) {
    fail(owner, KM_E_UPSTREAM_TLS, "no verified TLS with", cause);
}

static void on_handshake_deadline(void *owner) {
    fail(owner, KM_E_UPSTREAM_TIMEOUT, "no verified TLS with", "the handshake was unfinished after 30 s");
}

static const km_stream_events handshake_events = {
    .on_ready = on_ready, .on_deadline = on_handshake_deadline, .on_error = on_handshake_failed};

static void on_connected(void *owner, km_stream *stream, const km_address *address) {
    km_connector *connector = owner;
    connector->dial = NULL;
    connector->stream = stream;
    connector->address = *address;
    if (!km_pool_origin(connector->entry)->is_tls) {
        on_ready(connector);
        return;
    }
    km_stream_own(stream, &handshake_events, connector);
    km_stream_set_deadline(stream, KM_HANDSHAKE_TIMEOUT_MS);
    km_stream_start_tls(stream, km_pool_new_tls(connector->entry));
}

static void on_dial_failed(void *owner, const km_error *err) {
    km_connector *connector = owner;
    connector->dial = NULL;
    fail(connector, err->code, "cannot connect to", err->reason);
}

km_connector *km_connector_start(km_pool *pool, const km_origin *origin, const km_addresses *addresses,
                                 km_connected_fn *on_done, void *owner) {
    static const km_dial_events dial_events = {on_connected, on_dial_failed};
    km_connector *connector = KM_NEW(km_connector);
    connector->entry = km_pool_hold(pool, origin);
    connector->on_done = on_done;
    connector->owner = owner;
    connector->dial = km_dial_start(km_pool_share(pool), addresses, origin->port, &dial_events, connector);
    return connector;
}
