#include "rules/host_pattern.h"

static bool covers(const km_host_pattern *pattern, const km_host_pattern *wanted) {
    if (pattern->port != 0 && pattern->port != wanted->port)
        return false;
    if (km_slice_eq(pattern->name, wanted->name))
        return (pattern->covers_itself || !wanted->covers_itself) &&
               (pattern->covers_subdomains || !wanted->covers_subdomains);
    return pattern->covers_subdomains && !wanted->is_literal && km_name_is_under(wanted->name, pattern->name);
}

bool km_secret_covers(const km_secret_spec *secret, const km_host_pattern *wanted) {
    for (size_t i = 0; i < secret->host_count; i++)
        if (covers(&secret->hosts[i], wanted))
            return true;
    return false;
}
