/* The stages that get an allowed request a connection to its origin, or to the judge. */
#include "proxy/judge/hearing.h"

/* They are apart, so neither kind of request can take the other's connection. */
static km_pool *pool_for(const km_exchange *exchange) {
    return exchange->route.is_judged ? exchange->run->judge_pool : exchange->run->pool;
}

static void open_leg(km_exchange *exchange, km_link *link) {
    exchange->route.address = link->address;
    exchange->route.has_address = !exchange->route.is_judged;
    exchange->upstream_leg = link->open_leg(link);
    exchange->upstream_leg->events = &km_exchange_upstream_events;
    exchange->upstream_leg->user = exchange;
}

static bool reuse_link(km_exchange *exchange) {
    km_link *link = exchange->needs_new_link ? NULL : km_pool_find(pool_for(exchange), &exchange->origin);
    /* Behind a proxy the link's address is the proxy's; the origin's have just been checked. */
    if (link == NULL ||
        (exchange->route.way.proxy == NULL && !km_route_may_reuse(&exchange->route, &link->address)))
        return false;
    open_leg(exchange, link);
    return true;
}

km_flow km_stage_survey(km_exchange *exchange) {
    return km_route_survey(&exchange->route);
}

km_flow km_stage_find_way(km_exchange *exchange) {
    exchange->route.way.proxy = NULL;
    return reuse_link(exchange) ? KM_FLOW_NEXT : km_route_find(&exchange->route);
}

static void on_connected(void *owner, km_link *link, const km_error *err) {
    km_exchange *exchange = owner;
    exchange->connector = NULL;
    if (link == NULL) {
        km_error why = *err;
        if (exchange->route.is_judged)
            km_judge_blame(&why);
        km_exchange_refuse(exchange, &why);
        return;
    }
    open_leg(exchange, link);
    km_exchange_advance(exchange); /* at once: the leg may have events as soon as this returns */
}

km_flow km_stage_connect(km_exchange *exchange) {
    km_pool *pool = pool_for(exchange);
    if (exchange->upstream_leg != NULL || reuse_link(exchange))
        return KM_FLOW_NEXT;
    if (exchange->needs_new_link || !km_pool_await(pool, &exchange->origin, &exchange->receipt.job))
        exchange->connector =
            km_connector_start(pool, &exchange->origin, &exchange->route.way, on_connected, exchange);
    return KM_FLOW_WAIT;
}
