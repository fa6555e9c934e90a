/* Every decision, as pure functions of a task and the facts. */
#pragma once

#include "rules/method.h"
#include "rules/policy.h"

/* Room for the longest: "BASE.tools.TOOL.commands[N]". */
enum { KM_RULE_NAME_SIZE = 160 };

/* All zeroes denies. It points to nothing, so it outlives the policy that gave it. */
typedef struct {
    km_decision decision;
    km_code code;         /* KM_E_NONE when allowed, KM_E_APPROVAL_NEEDED when escalated */
    km_protocol protocol; /* of the rule that allows or escalates a connection; HTTP in any other verdict */
    bool needs_judge;     /* of a request that is allowed or escalated */
    km_conditions conditions;     /* that such a request has yet to meet: see rules/conditions.h */
    uint32_t retry_after_s;       /* 0 unless a `rate` refuses it */
    char rule[KM_RULE_NAME_SIZE]; /* the rule's id or place, such as "allow[0]"; "" for none */
    char reason[512];             /* one sentence with no final stop; it never quotes a request's path */
} km_verdict;

typedef struct {
    const km_host *host;
    uint16_t port;
    bool is_tls;
    km_slice method;
    km_slice path;        /* as sent, without the query; "*" for a server-wide OPTIONS */
    km_methods overrides; /* that its header fields name in the place of `method` */
} km_request_facts;

/* Could any request to this host be allowed or approved? It never escalates. */
void km_decide_name(const km_task *task, const km_host *host, km_verdict *out);
/* The same for a host and port, or are its connections relayed? Only a relayed one is escalated. */
void km_decide_connection(const km_task *task, const km_host *host, uint16_t port, km_verdict *out);
/* A `tcp` or `tls` rule allows no request. */
void km_decide_request(const km_task *task, const km_request_facts *request, km_verdict *out);

/* May this request, which carries the secret's fake, have the real key? */
void km_decide_secret(const km_secret_spec *secret, const km_request_facts *request, km_verdict *out);

/* Does the secret keep credentials other than the sandbox's fakes from this request's host? */
bool km_secret_bars_foreign(const km_secret_spec *secret, const km_request_facts *request);
/* Does the secret name this request's host itself, not only a "*.suffix" that covers it? */
bool km_secret_names_exactly(const km_secret_spec *secret, const km_request_facts *request);

/* The machine's own interface addresses. */
typedef struct {
    const km_address *items;
    size_t count;
} km_own_addresses;

/* The address guard: may `host`, which is allowed, be dialled at `address`? */
void km_decide_address(const km_task *task, const km_host *host, const km_address *address,
                       km_own_addresses own, km_verdict *out);
/* Also when it hides inside an IPv6 address. */
bool km_address_is_metadata(const km_address *address);

const char *km_decision_name(km_decision decision);
void km_verdict_deny(km_verdict *out, km_code code, const char *format, ...) KM_PRINTF(3, 4);
