/* The stages that judge a request by what it says. */
#include "proxy/exchange_registry.h"
#include "proxy/exchange_state.h"
#include "proxy/review.h"
#include "proxy/secrets/foreign.h"

static km_flow check_target(km_exchange *exchange) {
    const km_head *request = exchange->request;
    if (km_slice_eq(request->method, KM_SLICE("CONNECT")))
        return km_refuse(exchange, KM_E_BAD_REQUEST,
                         "CONNECT is not needed here: unset the proxy and connect directly");
    bool is_server_wide =
        km_slice_eq(request->target, KM_SLICE("*")) && km_slice_eq(request->method, KM_SLICE("OPTIONS"));
    if (!is_server_wide &&
        (!km_slice_starts(request->target, KM_SLICE("/")) || km_slice_has(request->target, '#')))
        return km_refuse(exchange, KM_E_BAD_REQUEST, "the request is malformed: its target is not a path");
    exchange->is_well_formed = true;
    return KM_FLOW_NEXT;
}

/* In TLS the name is the one in the handshake, and in a tunnel its own; in other plain HTTP each request
 * gives its own. */
static km_flow check_authority(km_exchange *exchange) {
    const km_client *client = exchange->client;
    km_slice authority = exchange->request->authority;
    if (authority.len == 0) /* HTTP/1.0 needs none */
        return KM_FLOW_NEXT;
    km_host host;
    uint16_t port = 0;
    if (!km_authority_parse(authority, &host, &port))
        return km_refuse(exchange, KM_E_BAD_REQUEST, "the request is malformed: its Host is not a host name");
    if ((client->is_tls || client->is_named) && !km_host_eq(&host, &client->host))
        return km_refuse(exchange, KM_E_HOST_MISMATCH, "the request is for %s, but its connection is to %s",
                         host.text, client->host.text);
    exchange->origin.host = host;
    if (port != 0 && port != client->port)
        return km_refuse(exchange, KM_E_HOST_MISMATCH,
                         "the request is for port %u, but its connection is to port %u", port, client->port);
    exchange->names_port = port != 0;
    return KM_FLOW_NEXT;
}

static km_flow check_upgrade(km_exchange *exchange) {
    km_head *request = exchange->request;
    if (km_slice_eq_nocase(request->upgrade, KM_SLICE("h2c"))) /* only an offer: the client goes on without */
        request->upgrade = (km_slice){0};
    if (request->upgrade.len > 0 && (!km_slice_eq_nocase(request->upgrade, KM_WEBSOCKET) ||
                                     request->has_body || !km_slice_eq(request->method, KM_SLICE("GET"))))
        return km_refuse(exchange, KM_E_UPGRADE_NOT_ALLOWED,
                         "a connection may switch only to WebSocket, with GET");
    return KM_FLOW_NEXT;
}

/* Whatever the request is refused for, the tripwire needs these. */
static km_flow gather_facts(km_exchange *exchange) {
    const km_head *request = exchange->request;
    const km_origin *origin = &exchange->origin;
    exchange->facts = (km_request_facts){.host = &origin->host,
                                         .port = origin->port,
                                         .is_tls = origin->is_tls,
                                         .method = request->method,
                                         .path = km_head_path(request)};
    km_error err;
    return km_exchange_flow(exchange, km_swap_find(&exchange->run->keyring, request, &exchange->swap, &err),
                            &err);
}

/* Only HTTP/1.1 can switch protocols. Without TLS there is no asking, so the client's choice stands. */
static km_http_version choose_version(const km_exchange *exchange) {
    if (exchange->request->upgrade.len > 0)
        return KM_VERSION_HTTP1;
    return exchange->client->is_http2 && !exchange->client->is_tls ? KM_VERSION_HTTP2 : KM_VERSION_ANY;
}

km_flow km_stage_normalise(km_exchange *exchange) {
    bool is_sound = gather_facts(exchange) == KM_FLOW_NEXT && check_target(exchange) == KM_FLOW_NEXT;
    if (exchange->client->bar != NULL) {
        exchange->verdict = *exchange->client->bar;
        return KM_FLOW_REFUSE;
    }
    if (!is_sound || check_authority(exchange) != KM_FLOW_NEXT || check_upgrade(exchange) != KM_FLOW_NEXT)
        return KM_FLOW_REFUSE;
    if (km_share_is_spent(&exchange->run->share))
        return km_refuse(exchange, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON);
    exchange->origin.version = choose_version(exchange);
    return KM_FLOW_NEXT;
}

/* Leaves the verdict alone unless the request is refused: an allowed one keeps its own rule and reason. */
static km_flow check_secrets(km_exchange *exchange, const km_request_facts *facts) {
    for (size_t i = 0; i < exchange->swap.key_count; i++) {
        km_verdict verdict;
        km_run_decide_secret(exchange->run, exchange->swap.keys[i]->spec, facts, &verdict);
        if (verdict.decision != KM_ALLOW) {
            exchange->verdict = verdict;
            return KM_FLOW_REFUSE;
        }
    }
    return KM_FLOW_NEXT;
}

static km_flow decide_as(km_exchange *exchange, km_slice method) {
    km_request_facts facts = exchange->facts;
    facts.method = method;
    km_decide_request(exchange->run->task, &facts, &exchange->verdict);
    if (exchange->run->stock != NULL)
        km_exchange_decide_linked(exchange, &facts);
    return exchange->verdict.decision != KM_DENY ? check_secrets(exchange, &facts) : KM_FLOW_REFUSE;
}

/* The request gets the stricter of the two verdicts, and the judge and conditions of both. */
static km_flow decide_also_as(km_exchange *exchange, km_slice method) {
    km_verdict former = exchange->verdict;
    exchange->facts.overrides |= km_method_find(method);
    if (decide_as(exchange, method) != KM_FLOW_NEXT)
        return KM_FLOW_REFUSE;
    bool needs_judge = former.needs_judge || exchange->verdict.needs_judge;
    km_conditions conditions = former.conditions | exchange->verdict.conditions;
    if (former.decision == KM_ESCALATE || exchange->verdict.decision == KM_ALLOW)
        exchange->verdict = former;
    exchange->verdict.needs_judge = needs_judge;
    exchange->verdict.conditions = conditions;
    return KM_FLOW_NEXT;
}

static km_flow decide_as_overridden(km_exchange *exchange, km_slice value) {
    char method[32];
    for (size_t i = 0; i < value.len; i++) {
        char letter = km_ascii_lower(value.ptr[i]);
        if (i == sizeof method || letter < 'a' || letter > 'z')
            return km_refuse(exchange, KM_E_BAD_REQUEST,
                             "the request is malformed: its method override is no method");
        method[i] = (char)(letter - 'a' + 'A');
    }
    return value.len > 0 ? decide_also_as(exchange, (km_slice){method, value.len}) : KM_FLOW_NEXT;
}

/* Frameworks that honour an override would otherwise turn an allowed POST into any method. */
km_flow km_stage_decide(km_exchange *exchange) {
    const km_head *request = exchange->request;
    km_flow flow = decide_as(exchange, request->method);
    for (size_t i = 0; i < request->fields.count && flow == KM_FLOW_NEXT; i++)
        if (km_field_overrides_method(&request->fields.items[i]))
            flow = decide_as_overridden(exchange, request->fields.items[i].value);
    return flow;
}

km_request_facts km_exchange_facts_for_conditions(const km_exchange *exchange) {
    km_request_facts facts = exchange->facts;
    if (exchange->request->upgrade.len > 0)
        facts.overrides = ~(km_methods)0;
    return facts;
}

km_flow km_stage_refuse_foreign(km_exchange *exchange) {
    const km_run *run = exchange->run;
    km_error err;
    km_status status = km_foreign_check(run->task, &run->keyring, &exchange->facts, exchange->request, &err);
    return km_exchange_flow(exchange, status, &err);
}
