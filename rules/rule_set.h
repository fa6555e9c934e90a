/* A task's `allow`, `deny` or `escalate` rules, indexed by host so that a decision looks only at that host's.
 */
#pragma once

#include "rules/glob.h"
#include "rules/host_pattern.h"
#include "rules/index.h"
#include "rules/method.h"

/* Without methods or paths it covers them all. So it does without ports, which an `allow` never is. */
typedef struct {
    const char *name;
    size_t place; /* in its set */
    km_protocol protocol;
    km_host_pattern host;
    const uint16_t *ports;
    size_t port_count;
    km_methods methods;
    const km_glob *paths;
    size_t path_count;
    const km_glob *generous_paths; /* NULL if all that the rule does is allow */
    bool needs_judge;
    km_conditions conditions;
    /* Each is NULL unless `conditions` has its kind. */
    const struct km_rate *rate;
    const struct km_git_rule *git;
    const struct km_registry_rule *registry;
    const struct km_json_rule *json;
} km_rule;

/* Those of an `allow` rule that names none. The first is TLS's. */
extern const uint16_t km_web_ports[2];

static inline bool km_rule_covers_port(const km_rule *rule, uint16_t port) {
    for (size_t i = 0; i < rule->port_count; i++)
        if (rule->ports[i] == port)
            return true;
    return rule->port_count == 0;
}

static inline bool km_rule_reads_requests(const km_rule *rule) {
    return rule->methods != 0 || rule->path_count > 0 || rule->conditions != 0;
}

typedef struct {
    const km_rule *const *rules;
    size_t count;
    bool names_paths;
} km_rule_list;

struct km_rule_set {
    km_decision decision;
    const km_rule_set *base; /* NULL, or the set of a tool's task, whose rules come first */
    size_t count;            /* those included */
    km_index by_host;
    km_rule_list any_host;
};

/* Rules that hold requests back cover whatever a server might take for them. */
static inline bool km_rule_set_is_generous(const km_rule_set *set) {
    return set->decision != KM_ALLOW;
}

/* Servers answer HEAD by running GET. */
static inline km_methods km_rule_generous_methods(const km_rule *rule) {
    return (rule->methods & KM_METHOD_GET) != 0 ? rule->methods | KM_METHOD_HEAD : rule->methods;
}

/* The rules that cover one host: its own, those of each parent, and those for "*". */
typedef struct {
    const km_rule_list *lists[2 * ((KM_HOST_MAX + 1) / 2 + 1)]; /* from a set and its base */
    size_t count;
    bool names_paths;
} km_host_rules;

typedef bool km_rule_test(const km_rule *rule, const void *facts);

/* For a set that is still empty, and a base that is complete and has none of its own. */
void km_rule_set_extend(km_rule_set *set, const km_rule_set *base);
/* The rule must live as long as the set. */
void km_rule_set_add(km_rule_set *set, km_arena *arena, km_rule *rule);
void km_rule_set_find(const km_rule_set *set, const km_host *host, km_host_rules *out);
/* Of the rules that pass the test, the one that was written first; or NULL. */
const km_rule *km_host_rules_first(const km_host_rules *rules, km_rule_test *test, const void *facts);
