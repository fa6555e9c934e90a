/* Makes a new connection to an origin: reaches it, verifies its certificate, and adds it to the pool. */
#pragma once

#include "proxy/wire/pool.h"
#include "proxy/wire/tunnel.h"

typedef struct km_connector km_connector;

/* Called once, with a link to open a leg on at once, or with NULL and the cause. The connector is then gone.
 */
typedef void km_connected_fn(void *owner, km_link *link, const km_error *err);

/* `way` must outlive it. */
km_connector *km_connector_start(km_pool *pool, const km_origin *origin, const km_way *way,
                                 km_connected_fn *on_done, void *owner);
void km_connector_cancel(km_connector *connector);
