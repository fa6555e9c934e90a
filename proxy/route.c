#include "proxy/route.h"

#include "proxy/supply/supply.h"
#include "proxy/upstream_names.h"

static km_flow refuse(km_route *route, const km_error *why) {
    km_verdict_deny(route->verdict, why->code, "%s", why->reason);
    return KM_FLOW_REFUSE;
}

km_flow km_route_survey(km_route *route) {
    km_machine *machine = &route->run->edition->machine;
    if (!km_machine_is_fresh(machine, route->job))
        return KM_FLOW_WAIT;
    if (machine->failure.code == KM_E_NONE)
        return KM_FLOW_NEXT;
    km_verdict_deny(route->verdict, KM_E_UPSTREAM_DNS, "%s", machine->failure.reason);
    return KM_FLOW_REFUSE;
}

static km_flow resolve(km_route *route, const km_host *host, km_addresses *out) {
    const km_run *run = route->run;
    const km_machine *machine = &run->edition->machine;
    km_name_sources sources = {&machine->resolver, km_buffer_slice(&machine->hosts_file)};
    km_resolver *resolver = route->resolver != NULL ? route->resolver : run->resolver;
    km_error err;
    km_resolve_state state = km_upstream_resolve(run->policy, resolver, sources, host, route->job, out, &err);
    if (state == KM_RESOLVE_FAILED)
        return refuse(route, &err);
    return state == KM_RESOLVE_DONE ? KM_FLOW_NEXT : KM_FLOW_WAIT;
}

static void guard(const km_route *route, const km_address *address, km_verdict *verdict) {
    const km_run *run = route->run;
    km_decide_address(run->task, route->host, address, km_machine_own_addresses(&run->edition->machine),
                      verdict);
    if (route->may_be_private && verdict->code == KM_E_PRIVATE_ADDRESS)
        *verdict = (km_verdict){.decision = KM_ALLOW};
}

static km_flow refuse_address(km_route *route, const km_address *address) {
    route->address = *address;
    route->has_address = true;
    guard(route, address, route->verdict);
    return KM_FLOW_REFUSE;
}

/* A refused address is passed over if others remain, unless it is a metadata address, which spoils the whole
 * answer, or it is a proxy that will choose among them. */
static km_flow find_passing_addresses(km_route *route, bool must_all_pass) {
    km_addresses found;
    km_flow flow = resolve(route, route->host, &found);
    if (flow != KM_FLOW_NEXT)
        return flow;
    for (size_t i = 0; i < found.count; i++) {
        km_verdict verdict;
        guard(route, &found.items[i], &verdict);
        if (verdict.decision == KM_ALLOW)
            km_addresses_add(&route->way.addresses, &found.items[i]);
        else if (verdict.code == KM_E_METADATA || must_all_pass)
            return refuse_address(route, &found.items[i]);
    }
    return route->way.addresses.count > 0 ? KM_FLOW_NEXT : refuse_address(route, &found.items[0]);
}

static bool goes_by_proxy(const km_route *route) {
    return km_upstream_goes_by_proxy(route->run->policy, route->host);
}

static km_flow await_login(km_route *route, const km_secret_spec *login) {
    if (login == NULL ||
        (route->resolver != NULL && km_run_is_stopped(route->run))) /* its last value must do */
        return KM_FLOW_NEXT;
    if (route->login_wanted_ms == 0)
        route->login_wanted_ms = km_loop_now_ms(&route->run->worker->loop);
    return km_supply_await(route->run, login, NULL, (km_waiter){route->job, route->login_wanted_ms},
                           route->verdict);
}

static km_flow find_upstream_proxy(km_route *route) {
    const km_policy *policy = route->run->policy;
    km_flow login = await_login(route, policy->upstream.proxy_auth);
    if (login != KM_FLOW_NEXT)
        return login;
    route->way.proxy = &policy->upstream.proxy_host;
    route->way.proxy_port = policy->upstream.proxy_port;
    route->way.proxy_authorization = &route->run->proxy_authorization;
    return resolve(route, route->way.proxy, &route->way.addresses);
}

static km_flow find_judge(km_route *route) {
    const km_policy *policy = route->run->policy;
    km_flow flow = await_login(route, policy->judge.auth);
    if (flow != KM_FLOW_NEXT)
        return flow;
    route->way = (km_way){.proxy = &policy->judge.proxy_host,
                          .proxy_port = policy->judge.proxy_port,
                          .proxy_authorization = &route->run->judge_authorization,
                          .is_judge = true,
                          .forwards = route->is_plain};
    flow = resolve(route, route->way.proxy, &route->way.addresses);
    if (flow != KM_FLOW_REFUSE)
        return flow;
    km_error why;
    km_error_set(&why, KM_E_JUDGE_UNAVAILABLE, "the judge is unavailable: %s", route->verdict->reason);
    return refuse(route, &why);
}

km_flow km_route_foresee(km_route *route) {
    if (!route->host->is_literal && km_policy_pinned(route->run->policy, route->host) == NULL)
        return KM_FLOW_NEXT;
    km_flow flow = find_passing_addresses(route, false);
    route->way = (km_way){0};
    return flow;
}

km_flow km_route_find(km_route *route) {
    const km_policy *policy = route->run->policy;
    route->way = (km_way){0};
    route->has_address = false;
    if (!goes_by_proxy(route) && !route->is_judged)
        return find_passing_addresses(route, false);
    if (route->host->is_literal || !goes_by_proxy(route) || !policy->upstream.resolves_at_proxy) {
        km_flow flow = find_passing_addresses(route, true);
        if (flow != KM_FLOW_NEXT)
            return flow;
    }
    return (route->is_judged ? find_judge : find_upstream_proxy)(route);
}

bool km_route_may_reuse(const km_route *route, const km_address *address) {
    if (goes_by_proxy(route) || route->is_judged)
        return false;
    km_verdict verdict;
    guard(route, address, &verdict);
    return verdict.decision == KM_ALLOW;
}

static bool still_passes(km_route *route, km_address address) {
    km_verdict verdict;
    guard(route, &address, &verdict);
    return verdict.decision == KM_ALLOW || refuse_address(route, &address) != KM_FLOW_REFUSE;
}

/* Behind a proxy the addresses are the proxy's, and the origin's are no longer known. */
bool km_route_still_holds(km_route *route) {
    if (goes_by_proxy(route))
        return true;
    if (route->has_address)
        return still_passes(route, route->address);
    for (size_t i = 0; !route->is_judged && i < route->way.addresses.count; i++)
        if (!still_passes(route, route->way.addresses.items[i]))
            return false;
    return true;
}
