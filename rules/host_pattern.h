/* The hosts that a rule or a secret names. */
#pragma once

#include "rules/policy.h"

struct km_host_pattern {
    km_slice name; /* as in km_host; empty for "*" */
    bool is_literal;
    bool covers_itself, covers_subdomains;
    uint16_t port; /* 0 if none was written */
};

/* Is `name` a subdomain of `parent`, at any depth? */
static inline bool km_name_is_under(km_slice name, km_slice parent) {
    return name.len > parent.len && name.ptr[name.len - parent.len - 1] == '.' && km_slice_ends(name, parent);
}

/* Is there a host that both cover? "*" covers addresses only as `other`, and only if that is generous. */
bool km_host_patterns_meet(const km_host_pattern *own, const km_host_pattern *other, bool is_other_generous);
/* Does the secret go to every host and port that `wanted` stands for? */
bool km_secret_covers(const km_secret_spec *secret, const km_host_pattern *wanted);
