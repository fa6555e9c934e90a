/* The stages that find an allowed request its way to the origin. */
#include "proxy/exchange_state.h"

static void check_address(const km_exchange *exchange, const km_address *address, km_verdict *verdict) {
    const km_run *run = exchange->run;
    km_decide_address(run->task, &exchange->origin.host, address,
                      km_machine_own_addresses(&run->worker->machine), verdict);
}

static void open_leg(km_exchange *exchange, km_link *link) {
    exchange->address = link->address;
    exchange->has_address = true;
    exchange->upstream_leg = link->open_leg(link);
    exchange->upstream_leg->events = &km_exchange_upstream_events;
    exchange->upstream_leg->user = exchange;
}

km_flow km_stage_survey(km_exchange *exchange) {
    km_machine *machine = &exchange->run->worker->machine;
    if (!km_machine_is_fresh(machine, &exchange->receipt.job))
        return KM_FLOW_WAIT;
    if (machine->failure.code != KM_E_NONE)
        return km_refuse(exchange, KM_E_UPSTREAM_DNS, "%s", machine->failure.reason);
    return KM_FLOW_NEXT;
}

km_flow km_stage_reuse(km_exchange *exchange) {
    km_link *link = km_pool_find(exchange->run->pool, &exchange->origin);
    if (link == NULL)
        return KM_FLOW_NEXT;
    km_verdict verdict;
    check_address(exchange, &link->address, &verdict);
    if (verdict.decision == KM_ALLOW)
        open_leg(exchange, link);
    return KM_FLOW_NEXT;
}

static km_flow ask_resolver(km_exchange *exchange) {
    const km_run *run = exchange->run;
    const km_machine *machine = &run->worker->machine;
    km_resolver_settings settings = machine->resolver;
    if (run->policy->upstream.dns_count > 0)
        settings.servers.count = 0;
    for (size_t i = 0; i < KM_MIN(run->policy->upstream.dns_count, KM_ADDRESSES_MAX); i++) {
        settings.ports[i] = run->policy->upstream.dns[i].port;
        km_addresses_add(&settings.servers, &run->policy->upstream.dns[i].address);
    }
    km_name_sources sources = {&settings, km_buffer_slice(&machine->hosts_file)};
    km_error err;
    km_resolve_state state = km_resolve(run->resolver, &sources, &exchange->origin.host,
                                        &exchange->receipt.job, &exchange->addresses, &err);
    if (state == KM_RESOLVE_FAILED)
        return km_refuse(exchange, err.code, "%s", err.reason);
    return state == KM_RESOLVE_DONE ? KM_FLOW_NEXT : KM_FLOW_WAIT;
}

km_flow km_stage_resolve(km_exchange *exchange) {
    if (exchange->upstream_leg != NULL)
        return KM_FLOW_NEXT;
    const km_host *host = &exchange->origin.host;
    const km_pinned_host *pinned = km_policy_pinned(exchange->run->policy, host);
    exchange->addresses.count = 0;
    exchange->has_address = false;
    if (host->is_literal)
        km_addresses_add(&exchange->addresses, &host->address);
    else if (pinned == NULL)
        return ask_resolver(exchange);
    else
        for (size_t i = 0; i < pinned->address_count; i++)
            km_addresses_add(&exchange->addresses, &pinned->addresses[i]);
    return KM_FLOW_NEXT;
}

static km_flow refuse_address(km_exchange *exchange, const km_address *address) {
    exchange->address = *address;
    exchange->has_address = true;
    check_address(exchange, address, &exchange->verdict);
    return KM_FLOW_REFUSE;
}

/* Private addresses are passed over if others remain. A metadata address spoils the whole answer. */
km_flow km_stage_check_addresses(km_exchange *exchange) {
    if (exchange->upstream_leg != NULL)
        return KM_FLOW_NEXT;
    km_addresses passed = {0};
    for (size_t i = 0; i < exchange->addresses.count; i++) {
        const km_address *address = &exchange->addresses.items[i];
        km_verdict verdict;
        check_address(exchange, address, &verdict);
        if (verdict.decision == KM_ALLOW)
            km_addresses_add(&passed, address);
        else if (verdict.code == KM_E_METADATA)
            return refuse_address(exchange, address);
    }
    if (passed.count == 0)
        return refuse_address(exchange, &exchange->addresses.items[0]);
    exchange->addresses = passed;
    return KM_FLOW_NEXT;
}

static void on_connected(void *owner, km_link *link, const km_error *err) {
    km_exchange *exchange = owner;
    exchange->connector = NULL;
    if (link == NULL) {
        km_exchange_refuse(exchange, err);
        return;
    }
    open_leg(exchange, link);
    km_exchange_advance(exchange); /* at once: the leg may have events as soon as this returns */
}

km_flow km_stage_connect(km_exchange *exchange) {
    if (exchange->upstream_leg != NULL)
        return KM_FLOW_NEXT;
    exchange->connector = km_connector_start(exchange->run->pool, &exchange->origin, &exchange->addresses,
                                             on_connected, exchange);
    return KM_FLOW_WAIT;
}
