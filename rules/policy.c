#include "rules/policy.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "rules/snapshot.h"

enum { TASKS_LISTED = 8 };

static km_snapshot *snapshot_of(const km_policy *policy) {
    return KM_OWNER(policy, km_snapshot, policy);
}

const km_policy *km_policy_retain(const km_policy *policy) {
    atomic_fetch_add(&snapshot_of(policy)->references, 1);
    return policy;
}

void km_policy_release(const km_policy *policy) {
    if (policy == NULL)
        return;
    km_snapshot *snapshot = snapshot_of(policy);
    if (atomic_fetch_sub(&snapshot->references, 1) == 1) {
        km_arena_drop(&snapshot->arena);
        free(snapshot);
    }
}

void km_policy_drop(const km_policy **policy) {
    km_policy_release(*policy);
    *policy = NULL;
}

KM_RESULT km_policy_task(const km_policy *policy, const char *name, const km_task **out, km_error *err) {
    name = name != NULL ? name : KM_DEFAULT_TASK;
    *out = km_index_get(&snapshot_of(policy)->tasks, km_slice_of(name));
    if (*out != NULL)
        return KM_OK;
    if (policy->path == NULL)
        return km_fail(err, KM_E_USAGE,
                       "there is no task '%.80s': with no policy file the only task is " KM_DEFAULT_TASK,
                       name);
    KM_AUTO(km_buffer_drop) km_buffer known = {0};
    for (size_t i = 0; i < KM_MIN(policy->task_count, TASKS_LISTED); i++)
        km_buffer_format(&known, "%s%s", i > 0 ? ", " : "", policy->tasks[i].name);
    if (policy->task_count > TASKS_LISTED)
        km_buffer_format(&known, " and %zu more", policy->task_count - TASKS_LISTED);
    return km_fail(err, KM_E_USAGE, "there is no task '%.80s': the policy has %s", name,
                   km_buffer_text(&known));
}

const km_pinned_host *km_policy_pinned(const km_policy *policy, const km_host *host) {
    return km_index_get(&snapshot_of(policy)->pinned_hosts, km_host_slice(host));
}

const char *km_protocol_name(km_protocol protocol) {
    return protocol == KM_PROTOCOL_TCP ? "tcp" : protocol == KM_PROTOCOL_TLS ? "tls" : "http";
}
