#include "rules/decide.h"

#include "rules/guard.h"
#include "rules/rule_set.h"
#include "rules/token_endpoint.h"
#include "rules/verdict.h"

/* What is known so far. A rule lets it on if it could cover the rest, and holds it back only if it must. */
typedef struct {
    const km_task *task;
    const km_host *host;
    const km_host_rules *allow, *deny, *escalate;
    bool has_port;
    uint16_t port;
    const km_request_facts *request; /* or NULL */
    km_methods method;
    const km_path *path;   /* NULL unless a rule needs it and it has no flaw */
    const char *path_flaw; /* or NULL */
} question;

static bool covers_port(const km_rule *rule, const question *asked) {
    return asked->has_port ? km_rule_covers_port(rule, asked->port) : rule->port_count == 0;
}

static bool covers_path(const km_glob *paths, size_t count, const question *asked) {
    for (size_t i = 0; asked->path != NULL && i < count; i++)
        if (km_glob_matches(&paths[i], asked->path))
            return true;
    return count == 0;
}

static bool covers_generously(const km_rule *rule, const km_glob *paths, const question *asked) {
    return covers_port(rule, asked) &&
           (rule->methods == 0 || (km_rule_generous_methods(rule) & asked->method) != 0) &&
           covers_path(paths, rule->path_count, asked);
}

static bool holds_back(const km_rule *rule, const void *facts) {
    return covers_generously(rule, rule->paths, facts);
}

/* Beside a broader rule, a strict match would let another spelling of the request avoid the judge. */
static bool asks_judge(const km_rule *rule, const void *facts) {
    return rule->needs_judge && covers_generously(rule, rule->judged_paths, facts);
}

static bool allows_port(const km_rule *rule, const void *facts) {
    const question *asked = facts;
    return !asked->has_port || covers_port(rule, asked);
}

/* To a server, "get" need not mean GET. */
static bool is_upper_case(km_slice method) {
    for (size_t i = 0; i < method.len; i++)
        if (method.ptr[i] >= 'a')
            return false;
    return true;
}

static bool allows_method(const km_rule *rule, const void *facts) {
    const question *asked = facts;
    return allows_port(rule, asked) &&
           (asked->request == NULL || rule->methods == 0 ||
            ((rule->methods & asked->method) != 0 && is_upper_case(asked->request->method)));
}

static bool allows(const km_rule *rule, const void *facts) {
    const question *asked = facts;
    return allows_method(rule, asked) &&
           (asked->request == NULL || (rule->protocol == KM_PROTOCOL_HTTP && asked->path_flaw == NULL &&
                                       covers_path(rule->paths, rule->path_count, asked)));
}

static void refuse_by_rule(const question *asked, const km_rule *rule, km_verdict *out) {
    const char *what = km_rule_reads_requests(rule) ? "this request to "
                       : rule->port_count > 0       ? "this port of "
                                                    : "";
    km_verdict_deny(out, KM_E_DENIED_BY_RULE, "%s%s is denied for %s by rule %s", what, asked->host->text,
                    asked->task->title, rule->name);
    km_verdict_set_rule(out, rule->name);
}

static bool names_method(const question *asked) {
    return km_host_rules_first(asked->allow, allows_method, asked) != NULL ||
           km_host_rules_first(asked->escalate, allows_method, asked) != NULL;
}

/* Names the first thing, from host to path, that no rule covers. */
static void refuse_by_default(const question *asked, km_verdict *out) {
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
static void allow_by_rule(const question *asked, const km_rule *rule, km_verdict *out) {
    km_protocol protocol = asked->has_port ? rule->protocol : KM_PROTOCOL_HTTP;
    km_verdict_allow(out, rule->name,
                     (const char *[]){asked->host->text, " is allowed for ", asked->task->title,
                                      protocol != KM_PROTOCOL_HTTP ? ", and is relayed unread" : NULL, NULL});
    out->protocol = protocol;
}

/* Without a rule it is `otherwise` that asks. `allowing` is NULL unless one allows it too. */
static void escalate(const question *asked, const km_rule *rule, const km_rule *allowing, km_verdict *out) {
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

/* Nobody is asked about a request whose path can't be read with certainty, or whose port is for a relay. */
static bool can_be_approved(const question *asked) {
    const km_rule *for_port = km_host_rules_first(asked->allow, allows_port, asked);
    return asked->path_flaw == NULL && (for_port == NULL || for_port->protocol == KM_PROTOCOL_HTTP);
}

/* A name, or a connection that is inspected, leads nowhere by itself: its requests are what is escalated. */
static const km_rule *escalating_rule(const question *asked, const km_rule *allowing) {
    bool is_relayed = asked->has_port && allowing != NULL && allowing->protocol != KM_PROTOCOL_HTTP;
    if (asked->request != NULL || is_relayed)
        return km_host_rules_first(asked->escalate, holds_back, asked);
    return allowing == NULL ? km_host_rules_first(asked->escalate, allows_port, asked) : NULL;
}

static void answer(const question *asked, km_verdict *out) {
    const km_host *host = asked->host;
    const km_rule *denying = km_host_rules_first(asked->deny, holds_back, asked);
    const km_rule *allowing = km_host_rules_first(asked->allow, allows, asked);
    const km_rule *escalating = escalating_rule(asked, allowing);
    bool escalates = allowing != NULL
                         ? escalating != NULL
                         : (escalating != NULL || asked->task->escalates_otherwise) && can_be_approved(asked);
    bool has_way = allowing != NULL || escalates;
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
    else
        allow_by_rule(asked, allowing, out);
    if (asked->task->uses_judge && asked->request != NULL && out->decision != KM_DENY)
        out->needs_judge = asked->task->judges_all ||
                           km_host_rules_first(asked->allow, asks_judge, asked) != NULL ||
                           km_host_rules_first(asked->escalate, asks_judge, asked) != NULL;
}

/* Not inlined, so that other requests don't pay for its large frame. */
__attribute__((noinline)) static void answer_with_path(question asked, km_verdict *out) {
    km_path path;
    asked.path_flaw = km_path_read(asked.request->path, &path);
    asked.path = asked.path_flaw == NULL ? &path : NULL;
    answer(&asked, out);
}

static void decide(question asked, km_verdict *out) {
    km_host_rules allow;
    km_host_rules deny;
    km_host_rules escalated;
    km_rule_set_find(asked.task->allow, asked.host, &allow);
    km_rule_set_find(asked.task->deny, asked.host, &deny);
    km_rule_set_find(asked.task->escalate, asked.host, &escalated);
    asked.allow = &allow;
    asked.deny = &deny;
    asked.escalate = &escalated;
    if (asked.request != NULL && (allow.names_paths || deny.names_paths || escalated.names_paths))
        answer_with_path(asked, out);
    else
        answer(&asked, out);
}

void km_decide_name(const km_task *task, const km_host *host, km_verdict *out) {
    decide((question){.task = task, .host = host}, out);
}

void km_decide_connection(const km_task *task, const km_host *host, uint16_t port, km_verdict *out) {
    decide((question){.task = task, .host = host, .has_port = true, .port = port}, out);
}

void km_decide_request(const km_task *task, const km_request_facts *request, km_verdict *out) {
    decide((question){.task = task,
                      .host = request->host,
                      .has_port = true,
                      .port = request->port,
                      .request = request,
                      .method = km_method_find(request->method)},
           out);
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
