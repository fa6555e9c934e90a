/* The stage in which a request gets its real keys and sets out. */
#include "proxy/judge/hearing.h"

/* The origin hears the name that was decided on, not the client's spelling of it. A judge needs the true
 * port to send the request on. */
static void add_authority(const km_exchange *exchange, km_buffer *out) {
    const km_origin *origin = &exchange->origin;
    bool is_implied = (exchange->request->authority.len > 0 && exchange->hearing == NULL) ||
                      origin->port == km_default_port(origin->is_tls);
    km_authority_format(&origin->host, exchange->names_port || !is_implied ? origin->port : 0, out);
}

km_flow km_stage_send(km_exchange *exchange) {
    if (exchange->hearing != NULL && km_stage_suit_judge(exchange) != KM_FLOW_NEXT)
        return KM_FLOW_REFUSE; /* a reload has withdrawn the trust */
    bool gets_keys = exchange->hearing == NULL || km_judge_may_see_keys(exchange->run);
    km_exchange_open_pipes(exchange);
    if (gets_keys && exchange->signing != NULL)
        km_signing_attach(exchange->signing, &exchange->up, &exchange->down);
    if (exchange->hearing != NULL)
        km_hearing_attach(exchange->hearing);
    KM_AUTO(km_buffer_drop) km_buffer authority = {0};
    add_authority(exchange, &authority);
    km_swapped swapped;
    swapped.values = swapped.target = (km_buffer){0};
    km_head outgoing = *exchange->request;
    outgoing.authority = km_buffer_slice(&authority);
    if (gets_keys)
        km_swap_apply(&exchange->run->keyring, &exchange->swap, &outgoing, &swapped);
    km_error err;
    km_status status = km_exchange_relay(exchange, &outgoing, &err);
    km_swapped_drop(&swapped);
    return km_exchange_flow(exchange, status, &err);
}
