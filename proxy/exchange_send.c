/* The stage in which a request gets its real keys and sets out. */
#include "proxy/exchange_state.h"

/* The origin hears the name that was decided on, not the client's spelling of it. */
static void add_authority(const km_exchange *exchange, km_buffer *out) {
    const km_origin *origin = &exchange->origin;
    bool is_implied = exchange->request->authority.len > 0 || origin->port == (origin->is_tls ? 443 : 80);
    km_authority_format(&origin->host, exchange->names_port || !is_implied ? origin->port : 0, out);
}

km_flow km_stage_send(km_exchange *exchange) {
    km_exchange_open_pipes(exchange);
    if (exchange->signing != NULL)
        km_signing_attach(exchange->signing, &exchange->up, &exchange->down);
    KM_AUTO(km_buffer_drop) km_buffer authority = {0};
    add_authority(exchange, &authority);
    km_swapped swapped;
    swapped.values = swapped.target = (km_buffer){0};
    km_head outgoing = *exchange->request;
    outgoing.authority = km_buffer_slice(&authority);
    km_swap_apply(&exchange->run->keyring, &exchange->swap, &outgoing, &swapped);
    km_error err;
    km_status status = km_exchange_relay(exchange, &outgoing, &err);
    km_swapped_drop(&swapped);
    return km_exchange_flow(exchange, status, &err);
}
