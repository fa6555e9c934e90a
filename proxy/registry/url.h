/* Where a registry's links and redirects lead. */
#pragma once

#include "base/host.h"

enum { KM_URL_MAX = 8192 };

typedef struct {
    km_host host;
    uint16_t port;
    bool is_tls;
} km_site;

static inline bool km_site_eq(const km_site *a, const km_site *b) {
    return a->port == b->port && a->is_tls == b->is_tls && km_host_eq(&a->host, &b->host);
}

/* Follows `link` from the page at `path` of `*site`, which it may change. `target` is emptied first, and gets
 * the path and any query. False for a link that is not to HTTP, or is too long. */
bool km_url_resolve(km_site *site, km_slice path, km_slice link, km_buffer *target);
/* Adds text that is the same however a client re-encodes the URL. False if it has a control character. */
bool km_url_add_key(const km_site *site, km_slice target, km_buffer *out);
