/* What the `registry` rules make of a request: a refusal, or what is left for the proxy to find out. */
#pragma once

#include "rules/question.h"
#include "rules/registry/package.h"

/* It points to nothing, so it outlives the policy. */
typedef struct {
    km_registry registry;
    km_package package;
    uint64_t min_age_ms;          /* the longest of any rule's, or 0 */
    char rule[KM_RULE_NAME_SIZE]; /* the one that asks for it, or else the first */
    bool is_on_unnamed_host;      /* neither the registry's own nor one of its `files` */
} km_package_demand;

/* A GET, which points to both. */
km_request_facts km_registry_request(const km_registry *registry, km_slice path);
/* Is the path plainly under the registry's? */
bool km_registry_has_path(const km_registry_rule *rule, const km_path *path);
/* For a verdict that has the condition. Denies what is no read, and a name that the lists keep out. Drops the
 * condition from a request that is for something else on the host. */
void km_registry_check(const km_question *asked, km_verdict *verdict);
/* For a request that the rules allow or escalate. False if no rule's registry has it. */
bool km_registry_demand(const km_task *task, const km_request_facts *request, km_package_demand *out);

/* For a file that a registry has linked or redirected to, where no rule need name it. `demand` comes with the
 * registry and the package. The file is decided as the package's page is, and the rules for its own host can
 * only hold it back. Whoever publishes may choose a link, so on a host that the registry's rules don't name,
 * it needs a rule after all if it has a key or they have `files`. False, with no verdict, if no `registry`
 * rule has that page any more. */
bool km_decide_linked_file(const km_task *task, const km_request_facts *request, bool has_key,
                           km_package_demand *demand, km_verdict *out);

/* Times are in seconds since 1970, and 0 is no date. */
bool km_package_is_old_enough(const km_package_demand *demand, int64_t published_s, int64_t now_s);
/* Says why `release` of the package is not. */
void km_package_explain_age(const km_package_demand *demand, km_slice release, int64_t published_s,
                            km_error *out);
