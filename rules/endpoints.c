#include "rules/endpoints.h"

#include "rules/git/endpoint.h"
#include "rules/registry/demand.h"

bool km_rule_has_endpoint(const km_rule *rule, const km_question *asked) {
    if (rule->git != NULL)
        return km_git_is_own(km_git_endpoint_of(asked->request, asked->path));
    return rule->registry == NULL || km_registry_has_path(rule->registry, asked->path);
}
