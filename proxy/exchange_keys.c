#include "proxy/exchange_keys.h"

#include "proxy/supply/supply.h"

km_flow km_stage_ready_keys(km_exchange *exchange) {
    km_waiter waiter = {&exchange->receipt.job, exchange->started_ms};
    km_flow flow = KM_FLOW_NEXT;
    for (size_t i = 0; i < exchange->swap.key_count && flow == KM_FLOW_NEXT; i++) {
        const km_key *key = exchange->swap.keys[i];
        flow = km_supply_await(exchange->run, key->spec, key, waiter, &exchange->verdict);
    }
    return flow;
}

void km_exchange_keys_rejected(const km_exchange *exchange) {
    for (size_t i = 0; i < exchange->swap.key_count; i++) {
        const km_key *key = exchange->swap.keys[i];
        km_supply *supply = km_supply_of(exchange->run, key->spec);
        if (supply != NULL)
            supply->ops->on_rejected(supply, key, exchange->started_ms);
    }
}
