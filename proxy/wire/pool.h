/* One run's connections to origins, and their TLS sessions. Nothing is shared between names or ports. */
#pragma once

#include <openssl/ssl.h>

#include "base/host.h"
#include "proxy/wire/link.h"
#include "proxy/wire/stream.h"

typedef struct km_pool km_pool;
typedef struct km_origin_entry km_origin_entry;

typedef enum {
    KM_VERSION_ANY, /* what TLS negotiates; HTTP/1.1 without it */
    KM_VERSION_HTTP1,
    KM_VERSION_HTTP2, /* without TLS, for a client that knew the origin to speak it */
} km_http_version;

typedef struct {
    km_host host;
    uint16_t port;
    bool is_tls;
    km_http_version version;
} km_origin;

static inline uint16_t km_default_port(bool is_tls) {
    return is_tls ? 443 : 80;
}

km_pool *km_pool_new(km_share *share, X509_STORE *roots);
/* Every leg must have been released. */
void km_pool_free(km_pool *pool);
km_share *km_pool_share(const km_pool *pool);

/* A connection that can take a request now, or NULL. The caller checks its address before opening a leg. */
km_link *km_pool_find(km_pool *pool, const km_origin *origin);

/* True if a connection that may take many requests is on its way. `job` then runs when it has come, or
 * failed. */
bool km_pool_await(km_pool *pool, const km_origin *origin, km_job *job);

/* For whoever makes a new connection: begin, and then adopt or abandon. */
km_origin_entry *km_pool_begin(km_pool *pool, const km_origin *origin);
void km_pool_abandon(km_origin_entry *entry, bool has_failed);
const km_origin *km_pool_origin(const km_origin_entry *entry);
SSL *km_pool_new_tls(km_origin_entry *entry);
/* Takes over a stream that is ready for HTTP. Open a leg on the link at once. */
km_link *km_pool_adopt(km_origin_entry *entry, km_stream *stream, const km_address *address);
