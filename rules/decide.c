#include "rules/decide.h"

#include "rules/guard.h"
#include "rules/rule_set.h"
#include "rules/token_endpoint.h"
#include "rules/verdict.h"

/* What is known so far. An `allow` rule matches if it could cover the rest, a `deny` rule only if it must. */
typedef struct {
    const km_task *task;
    const km_host *host;
    const km_host_rules *allow, *deny;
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

static bool covers_path(const km_rule *rule, const question *asked) {
    for (size_t i = 0; asked->path != NULL && i < rule->path_count; i++)
        if (km_glob_matches(&rule->paths[i], asked->path))
            return true;
    return rule->path_count == 0;
}

static bool denies(const km_rule *rule, const void *facts) {
    const question *asked = facts;
    return covers_port(rule, asked) && (rule->methods == 0 || (rule->methods & asked->method) != 0) &&
           covers_path(rule, asked);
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
           (asked->request == NULL ||
            (rule->protocol == KM_PROTOCOL_HTTP && asked->path_flaw == NULL && covers_path(rule, asked)));
}

static void refuse_by_rule(const question *asked, const km_rule *rule, km_verdict *out) {
    const char *what = km_rule_reads_requests(rule) ? "this request to "
                       : rule->port_count > 0       ? "this port of "
                                                    : "";
    km_verdict_deny(out, KM_E_DENIED_BY_RULE, "%s%s is denied for %s by rule %s", what, asked->host->text,
                    asked->task->title, rule->name);
    km_verdict_set_rule(out, rule->name);
}

/* Names the first thing, from host to path, that no rule covers. */
static void refuse_by_default(const question *asked, km_verdict *out) {
    const char *host = asked->host->text;
    const char *task = asked->task->title;
    const km_rule *for_port = km_host_rules_first(asked->allow, allows_port, asked);
    if (asked->allow->count == 0)
        km_verdict_deny(out, KM_E_HOST_NOT_ALLOWED, "%s is not allowed for %s", host, task);
    else if (asked->request == NULL || for_port == NULL)
        km_verdict_deny(out, KM_E_PORT_NOT_ALLOWED, "port %u of %s is not allowed for %s", asked->port, host,
                        task);
    else if (for_port->protocol != KM_PROTOCOL_HTTP)
        km_verdict_deny(out, KM_E_PROTOCOL_NOT_ALLOWED, "port %u of %s is allowed for %s only as a %s relay",
                        asked->port, host, task, km_protocol_name(for_port->protocol));
    else if (asked->path_flaw != NULL)
        km_verdict_deny(out, KM_E_REQUEST_NOT_ALLOWED,
                        "a path with %s is not allowed on %s, whose rules name paths", asked->path_flaw,
                        host);
    else
        km_verdict_deny(out, KM_E_REQUEST_NOT_ALLOWED, "%.*s%s is not allowed on %s for %s",
                        KM_SLICE_ARGS(km_slice_take(asked->request->method, 32)),
                        km_host_rules_first(asked->allow, allows_method, asked) != NULL ? " to this path"
                                                                                        : "",
                        host, task);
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

static void answer(const question *asked, km_verdict *out) {
    const km_host *host = asked->host;
    const km_rule *denying = km_host_rules_first(asked->deny, denies, asked);
    const km_rule *allowing = km_host_rules_first(asked->allow, allows, asked);
    if (km_host_is_metadata(host))
        refuse_metadata(host, out);
    else if (denying != NULL)
        refuse_by_rule(asked, denying, out);
    else if (km_decide_token_endpoint(asked->task, host, asked->port, asked->request, allowing != NULL, out))
        return;
    else if (allowing == NULL)
        refuse_by_default(asked, out);
    else if (host->is_literal && km_address_is_off_limits(asked->task, &host->address, (km_own_addresses){0}))
        refuse_private(asked->task, host, out);
    else
        allow_by_rule(asked, allowing, out);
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
    km_rule_set_find(asked.task->allow, asked.host, &allow);
    km_rule_set_find(asked.task->deny, asked.host, &deny);
    asked.allow = &allow;
    asked.deny = &deny;
    if (asked.request != NULL && (allow.names_paths || deny.names_paths))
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

static bool is_for_host(const km_secret_spec *secret, const km_request_facts *request) {
    return km_secret_covers(secret, &(km_host_pattern){.name = km_host_slice(request->host),
                                                       .is_literal = request->host->is_literal,
                                                       .covers_itself = true,
                                                       .port = request->port});
}

bool km_secret_bars_foreign(const km_secret_spec *secret, const km_request_facts *request) {
    return !secret->allows_foreign && is_for_host(secret, request);
}

bool km_secret_names_exactly(const km_secret_spec *secret, const km_request_facts *request) {
    for (const km_host_pattern *named = secret->hosts; named < secret->hosts + secret->host_count; named++)
        if (named->covers_itself && km_slice_eq(named->name, km_host_slice(request->host)) &&
            (named->port == 0 || named->port == request->port))
            return true;
    return false;
}

void km_decide_secret(const km_secret_spec *secret, const km_request_facts *request, km_verdict *out) {
    const km_host *host = request->host;
    if (!is_for_host(secret, request))
        km_verdict_deny(out, KM_E_SECRET_WRONG_HOST, "the key %s may not be sent to %s on port %u",
                        secret->name, host->text, request->port);
    else if ((km_method_find(request->method) & (KM_METHOD_TRACE | KM_METHOD_TRACK)) != 0)
        km_verdict_deny(out, KM_E_REQUEST_NOT_ALLOWED,
                        "the key %s may not be sent with %.*s, which echoes it back", secret->name,
                        KM_SLICE_ARGS(request->method));
    else if (!request->is_tls && !secret->allows_plaintext)
        km_verdict_deny(out, KM_E_SECRET_PLAINTEXT, "the key %s may not be sent to %s without TLS",
                        secret->name, host->text);
    else
        km_verdict_allow(out, NULL,
                         (const char *[]){"the key ", secret->name, " may be sent to ", host->text, NULL});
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
