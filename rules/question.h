/* What a decision is asked about, and whether a rule covers it. */
#pragma once

#include "rules/decide.h"
#include "rules/rule_set.h"

/* What is known so far. A rule lets it on if it could cover the rest, and holds it back only if it must. */
typedef struct {
    const km_task *task;
    const km_host *host;
    const km_host_rules *allow, *deny, *escalate;
    bool has_port;
    uint16_t port;
    const km_request_facts *request; /* or NULL */
    km_methods method;
    bool is_linked;        /* a registry keeps files there, so it needs no `allow` rule */
    const km_path *path;   /* NULL unless a rule needs it and it has no flaw */
    const char *path_flaw; /* or NULL */
} km_question;

typedef void km_question_fn(const km_question *asked, void *user);

km_question km_question_of(const km_task *task, const km_request_facts *request);
/* Adds the host's rules and the path, which are valid during the call of `answer`. */
void km_question_ask(km_question asked, km_question_fn *answer, void *user);

/* As in rules/decide.h, for where a registry has linked. */
void km_decide_linked(km_question asked, km_verdict *out);

bool km_question_has_port(const km_question *asked, const km_rule *rule);
/* No globs cover every path. */
bool km_question_has_path(const km_question *asked, const km_glob *paths, size_t count);
/* Does the rule cover anything that a server might take the request for? */
bool km_question_may_mean(const km_question *asked, const km_rule *rule);
