#include "rules/decide.h"

#include "rules/conditions.h"
#include "rules/endpoints.h"
#include "rules/git/rule.h"
#include "rules/guard.h"
#include "rules/registry/demand.h"
#include "rules/token_endpoint.h"
#include "rules/verdict.h"

static bool holds_back(const km_rule *rule, const void *facts) {
    return km_question_may_mean(facts, rule);
}

/* Beside a broader rule, a strict match would let another spelling of the request avoid the judge. */
static bool asks_judge(const km_rule *rule, const void *facts) {
    return rule->needs_judge && km_question_may_mean(facts, rule);
}

static bool allows_port(const km_rule *rule, const void *facts) {
    const km_question *asked = facts;
    return !asked->has_port || km_question_has_port(asked, rule);
}

/* To a server, "get" need not mean GET. */
static bool is_upper_case(km_slice method) {
    for (size_t i = 0; i < method.len; i++)
        if (method.ptr[i] >= 'a')
            return false;
    return true;
}

static bool allows_method(const km_rule *rule, const void *facts) {
    const km_question *asked = facts;
    return allows_port(rule, asked) &&
           (asked->request == NULL || rule->methods == 0 ||
            ((rule->methods & asked->method) != 0 && is_upper_case(asked->request->method)));
}

static bool allows(const km_rule *rule, const void *facts) {
    const km_question *asked = facts;
    return allows_method(rule, asked) &&
           (asked->request == NULL || (rule->protocol == KM_PROTOCOL_HTTP && asked->path_flaw == NULL &&
                                       km_question_has_path(asked, rule->paths, rule->path_count) &&
                                       km_rule_has_endpoint(rule, asked)));
}

static void refuse_by_rule(const km_question *asked, const km_rule *rule, km_verdict *out) {
    const char *what = km_rule_reads_requests(rule) ? "this request to "
                       : rule->port_count > 0       ? "this port of "
                                                    : "";
    km_verdict_deny(out, KM_E_DENIED_BY_RULE, "%s%s is denied for %s by rule %s", what, asked->host->text,
                    asked->task->title, rule->name);
    km_verdict_set_rule(out, rule->name);
}

static bool names_method(const km_question *asked) {
    return km_host_rules_first(asked->allow, allows_method, asked) != NULL ||
           km_host_rules_first(asked->escalate, allows_method, asked) != NULL;
}

/* Names the first thing, from host to path, that no rule covers. */
static void refuse_by_default(const km_question *asked, km_verdict *out) {
    const char *host = asked->host->text;
    const char *task = asked->task->title;
    const km_rule *for_port = km_host_rules_first(asked->allow, allows_port, asked);
    if (for_port == NULL)
        for_port = km_host_rules_first(asked->escalate, allows_port, asked);
    bool is_open = asked->task->escalates_otherwise;
    if (!is_open && asked->allow->count == 0 && asked->escalate->count == 0)
        km_verdict_deny(out, KM_E_HOST_NOT_ALLOWED, "%s is not allowed for %s", host, task);
    else if (asked->request == NULL || (for_port == NULL && !is_open))
        km_verdict_deny(out, KM_E_PORT_NOT_ALLOWED, "port %u of %s is not allowed for %s", asked->port, host,
                        task);
    else if (for_port != NULL && for_port->protocol != KM_PROTOCOL_HTTP)
        km_verdict_deny(out, KM_E_PROTOCOL_NOT_ALLOWED, "port %u of %s is allowed for %s only as a %s relay",
                        asked->port, host, task, km_protocol_name(for_port->protocol));
    else if (asked->path_flaw != NULL)
        km_verdict_deny(out, KM_E_REQUEST_NOT_ALLOWED,
                        "a path with %s is not allowed on %s, whose rules name paths", asked->path_flaw,
                        host);
    else
        km_verdict_deny(out, KM_E_REQUEST_NOT_ALLOWED, "%.*s%s is not allowed on %s for %s",
                        KM_SLICE_ARGS(km_slice_take(asked->request->method, 32)),
                        names_method(asked) ? " to this path" : "", host, task);
}

static void refuse_metadata(const km_host *host, km_verdict *out) {
    km_verdict_deny(out, KM_E_METADATA, "%s leads to a cloud metadata service, which can never be allowed",
                    host->text);
}

/* The sandbox reads this, so it must not learn what a name resolves to. */
static void refuse_private(const km_task *task, const km_host *host, km_verdict *out) {
    km_verdict_deny(out, KM_E_PRIVATE_ADDRESS, "%s %s a private address, which is not allowed for %s",
                    host->text, host->is_literal ? "is" : "resolves to", task->title);
}

/* No two rules for one host and port differ in protocol, so the first speaks for all. */
static void allow_by_rule(const km_question *asked, const km_rule *rule, km_verdict *out) {
    km_protocol protocol = asked->has_port ? rule->protocol : KM_PROTOCOL_HTTP;
    km_verdict_allow(out, rule->name,
                     (const char *[]){asked->host->text, " is allowed for ", asked->task->title,
                                      protocol != KM_PROTOCOL_HTTP ? ", and is relayed unread" : NULL, NULL});
    out->protocol = protocol;
}

/* Without a rule it is `otherwise` that asks. `allowing` is NULL unless one allows it too. */
static void escalate(const km_question *asked, const km_rule *rule, const km_rule *allowing,
                     km_verdict *out) {
    const char *name = rule != NULL ? rule->name : NULL;
    const char *host = asked->host->text;
    const char *task = asked->task->title;
    if (asked->request != NULL) {
        km_verdict_escalate(out, name,
                            (const char *[]){"this request to ", host, " needs approval for ", task,
                                             rule == NULL ? ", as no rule allows it" : NULL, NULL});
    } else if (allowing != NULL) {
        km_verdict_escalate(out, name,
                            (const char *[]){"a connection to ", host,
                                             ", which is relayed unread, needs approval for ", task, NULL});
        out->protocol = allowing->protocol;
    } else {
        km_verdict_allow(out, name,
                         (const char *[]){"requests to ", host, " can be approved for ", task, NULL});
    }
}

/* Neither a person nor --learn lets on a request whose path can't be read with certainty, or whose port is
 * for a relay. */
static bool needs_only_a_rule(const km_question *asked) {
    const km_rule *for_port = km_host_rules_first(asked->allow, allows_port, asked);
    return asked->path_flaw == NULL && (for_port == NULL || for_port->protocol == KM_PROTOCOL_HTTP);
}

/* A name, or a connection that is inspected, leads nowhere by itself: its requests are what is escalated. */
static const km_rule *escalating_rule(const km_question *asked, const km_rule *allowing) {
    bool is_relayed = asked->has_port && allowing != NULL && allowing->protocol != KM_PROTOCOL_HTTP;
    if (asked->request != NULL || is_relayed)
        return km_host_rules_first(asked->escalate, holds_back, asked);
    return allowing == NULL ? km_host_rules_first(asked->escalate, allows_port, asked) : NULL;
}

/* For a request that is allowed or escalated. */
static void add_demands(const km_question *asked, km_verdict *out) {
    out->conditions = km_conditions_on(asked);
    if (asked->task->uses_judge)
        out->needs_judge = asked->task->judges_all ||
                           km_host_rules_first(asked->allow, asks_judge, asked) != NULL ||
                           km_host_rules_first(asked->escalate, asks_judge, asked) != NULL;
    km_git_screen(asked, out);
    if ((out->conditions & KM_CONDITION_REGISTRY) != 0)
        km_registry_check(asked, out);
}

static const km_rule *allowing_rule(const km_question *asked) {
    static const km_rule for_link = {0};
    const km_rule *rule = km_host_rules_first(asked->allow, allows, asked);
    return rule == NULL && asked->is_linked && asked->path_flaw == NULL ? &for_link : rule;
}

static void answer(const km_question *asked, void *verdict) {
    km_verdict *out = verdict;
    const km_host *host = asked->host;
    const km_rule *denying = km_host_rules_first(asked->deny, holds_back, asked);
    const km_rule *allowing = allowing_rule(asked);
    const km_rule *escalating = escalating_rule(asked, allowing);
    bool escalates = allowing != NULL ? escalating != NULL
                                      : (escalating != NULL || asked->task->escalates_otherwise) &&
                                            needs_only_a_rule(asked);
    bool has_way = allowing != NULL || escalates || (asked->task->is_learning && needs_only_a_rule(asked));
    if (km_host_is_metadata(host))
        refuse_metadata(host, out);
    else if (denying != NULL)
        refuse_by_rule(asked, denying, out);
    else if (km_decide_token_endpoint(asked->task, host, asked->port, asked->request, has_way, out))
        return;
    else if (!has_way)
        refuse_by_default(asked, out);
    else if (host->is_literal && km_address_is_off_limits(asked->task, &host->address, (km_own_addresses){0}))
        refuse_private(asked->task, host, out);
    else if (escalates)
        escalate(asked, escalating, allowing, out);
    else if (allowing == NULL)
        km_verdict_learn(out, host->text, asked->task);
    else
        allow_by_rule(asked, allowing, out);
    if (asked->request != NULL && out->decision != KM_DENY)
        add_demands(asked, out);
}

void km_decide_name(const km_task *task, const km_host *host, km_verdict *out) {
    km_question_ask((km_question){.task = task, .host = host}, answer, out);
}

void km_decide_connection(const km_task *task, const km_host *host, uint16_t port, km_verdict *out) {
    km_question_ask((km_question){.task = task, .host = host, .has_port = true, .port = port}, answer, out);
}

void km_decide_request(const km_task *task, const km_request_facts *request, km_verdict *out) {
    km_question_ask(km_question_of(task, request), answer, out);
}

void km_decide_linked(km_question asked, km_verdict *out) {
    asked.is_linked = true;
    km_question_ask(asked, answer, out);
}

void km_decide_address(const km_task *task, const km_host *host, const km_address *address,
                       km_own_addresses own, km_verdict *out) {
    if (km_address_is_metadata(address))
        refuse_metadata(host, out);
    else if (km_address_is_off_limits(task, address, own))
        refuse_private(task, host, out);
    else
        km_verdict_allow(out, NULL, (const char *[]){"the address of ", host->text, " is allowed", NULL});
}
