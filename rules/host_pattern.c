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

static bool is_above(const km_host_pattern *wide, const km_host_pattern *narrow, bool is_generous) {
    if (wide->name.len == 0)
        return !narrow->is_literal || is_generous;
    return wide->covers_subdomains && !narrow->is_literal && km_name_is_under(narrow->name, wide->name);
}

bool km_host_patterns_meet(const km_host_pattern *own, const km_host_pattern *other, bool is_other_generous) {
    if (km_slice_eq(own->name, other->name))
        return (own->covers_itself && other->covers_itself) ||
               (own->covers_subdomains && other->covers_subdomains);
    return is_above(own, other, false) || is_above(other, own, is_other_generous);
}
