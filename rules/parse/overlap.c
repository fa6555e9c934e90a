/* A `tcp` or `tls` relay is never read, so nothing that relies on reading may share its traffic. */
#include "rules/parse/builder.h"

/* 0 if there is none. No ports stand for all. */
static uint16_t shared_port(const km_rule *relay, const uint16_t *ports, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (km_rule_covers_port(relay, ports[i]))
            return ports[i];
    return count == 0 ? relay->ports[0] : 0;
}

static KM_RESULT check_rule(const km_rule *relay, const km_rule_draft *other, km_error *err) {
    const km_rule *rule = other->rule;
    bool conflicts = other->is_generous ? km_rule_reads_requests(rule) || rule->needs_judge
                                        : rule->protocol != relay->protocol;
    if (!conflicts || !km_host_patterns_meet(&relay->host, &rule->host, other->is_generous))
        return KM_OK;
    uint16_t port = shared_port(relay, rule->ports, rule->port_count);
    if (port == 0)
        return KM_OK;
    const char *need = rule->protocol == KM_PROTOCOL_HTTP  ? "must read requests"
                       : rule->protocol == KM_PROTOCOL_TCP ? "is a tcp rule"
                                                           : "is a tls rule";
    return km_fail(err, KM_E_POLICY,
                   "the %s rule %s relays port %u unread, and overlaps %s (%s), which %s; narrow one of them "
                   "by host, 'ports' or 'subdomains: false'",
                   km_protocol_name(relay->protocol), relay->name, port, rule->name,
                   rule->host.name.len > 0 ? rule->host.name.ptr : "*", need);
}

/* On any other port, a secret without one meets only requests that an inspecting rule allows. */
static KM_RESULT check_secret(const km_rule *relay, const km_secret_spec *secret, km_error *err) {
    for (size_t i = 0; i < secret->host_count; i++) {
        const km_host_pattern *host = &secret->hosts[i];
        uint16_t port = host->port != 0 ? shared_port(relay, &host->port, 1)
                                        : shared_port(relay, km_web_ports, KM_COUNT(km_web_ports));
        if (port != 0 && km_host_patterns_meet(&relay->host, host, false))
            return km_fail(err, KM_E_POLICY,
                           "the %s rule %s relays port %u unread, and overlaps a host of the secret %s (%s), "
                           "whose key could not be swapped in there",
                           km_protocol_name(relay->protocol), relay->name, port, secret->name,
                           host->name.ptr);
    }
    return KM_OK;
}

static KM_RESULT check_rules(const km_task_draft *draft, const km_rule *relay, const km_task_draft *owner,
                             km_error *err) {
    for (size_t i = 0; i < owner->rule_count; i++)
        if (km_rule_holds_for(draft, owner, &owner->rules[i]))
            KM_TRY(check_rule(relay, &owner->rules[i], err));
    return KM_OK;
}

/* A task's own rules have been checked against each other before its tools are read. */
static KM_RESULT check_relays(km_builder *builder, const km_task_draft *owner, km_error *err) {
    const km_task_draft *draft = builder->draft;
    for (size_t i = 0; i < owner->rule_count; i++) {
        const km_rule *relay = owner->rules[i].rule;
        if (relay->protocol == KM_PROTOCOL_HTTP || !km_rule_holds_for(draft, owner, &owner->rules[i]))
            continue;
        builder->at = owner == draft ? owner->rules[i].at : draft->node->key->position;
        for (size_t j = 0; j < draft->task->secret_count; j++)
            KM_TRY(check_secret(relay, draft->task->secrets[j], err));
        KM_TRY(check_rules(draft, relay, draft, err));
        if (owner->parent != NULL)
            KM_TRY(check_rules(draft, relay, owner->parent, err));
    }
    return KM_OK;
}

KM_RESULT km_refuse_overlaps(km_builder *builder, km_error *err) {
    const km_task_draft *draft = builder->draft;
    if (!draft->task->relays_tcp && !draft->task->relays_tls)
        return KM_OK;
    KM_TRY(check_relays(builder, draft, err));
    return draft->parent != NULL ? check_relays(builder, draft->parent, err) : KM_OK;
}
