/* The stages that check a request which is signed with an `aws` secret's fakes. */
#include "proxy/exchange_state.h"
#include "proxy/held_body.h"
#include "proxy/supply/supply.h"

km_flow km_stage_read_signature(km_exchange *exchange) {
    if (exchange->swap.aws_key == NULL)
        return KM_FLOW_NEXT;
    km_run *run = exchange->run;
    const km_supply *supply = km_supply_of(run, exchange->swap.aws_key->spec);
    if (supply == NULL)
        return km_refuse(exchange, KM_E_SECRET_UNAVAILABLE, "the run has stopped");
    km_error err;
    return km_exchange_flow(exchange,
                            km_signing_new(km_aws_keys_of(supply), exchange->request, &exchange->facts,
                                           &run->share, &exchange->signing, &err),
                            &err);
}

static void on_body_piece(void *user, km_slice data) {
    const km_exchange *exchange = user;
    km_signing_add_body(exchange->signing, data);
}

static void on_body_whole(void *user, km_slice body) {
    (void)body;
    km_exchange *exchange = user;
    if (exchange->verdict.decision != KM_DENY) /* otherwise a refusal is on its way already */
        km_exchange_advance(exchange);
}

static km_flow gather_body(km_exchange *exchange) {
    km_error err;
    if (km_failed(km_body_hold(&exchange->client_leg, exchange->request, &exchange->run->share, on_body_whole,
                               &err)))
        return km_refuse(exchange, err.code, "%s", err.reason);
    km_body_watch(exchange->client_leg, on_body_piece);
    exchange->awaits_body = true;
    return KM_FLOW_WAIT;
}

km_flow km_stage_verify_signature(km_exchange *exchange) {
    if (exchange->signing == NULL)
        return KM_FLOW_NEXT;
    if (km_signing_needs_body(exchange->signing)) {
        if (!exchange->awaits_body)
            return gather_body(exchange);
        if (km_body_buffer(exchange->client_leg) == NULL)
            return KM_FLOW_WAIT;
        exchange->awaits_body = false;
    }
    km_error err;
    return km_exchange_flow(exchange, km_signing_verify(exchange->signing, &err), &err);
}
