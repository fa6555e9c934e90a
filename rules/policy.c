#include "rules/policy.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "rules/snapshot.h"

enum { NAMES_LISTED = 8 };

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

static void list_names(const km_task *tasks, size_t count, km_buffer *out) {
    for (size_t i = 0; i < KM_MIN(count, NAMES_LISTED); i++)
        km_buffer_format(out, "%s%s", i > 0 ? ", " : "",
                         tasks[i].tool != NULL ? tasks[i].tool : tasks[i].name);
    if (count > NAMES_LISTED)
        km_buffer_format(out, " and %zu more", count - NAMES_LISTED);
}

KM_RESULT km_policy_task(const km_policy *policy, const char *name, const km_task **out, km_error *err) {
    name = name != NULL ? name : KM_DEFAULT_TASK;
    *out = km_index_get(&snapshot_of(policy)->tasks, km_slice_of(name));
    if (*out != NULL)
        return KM_OK;
    if (km_index_get(&snapshot_of(policy)->templates, km_slice_of(name)) != NULL)
        return km_fail(err, KM_E_USAGE,
                       "task %s is a template, under which nothing runs; name a task that extends it", name);
    if (policy->path == NULL)
        return km_fail(err, KM_E_USAGE,
                       "there is no task '%.80s': with no policy file the only task is " KM_DEFAULT_TASK,
                       name);
    KM_AUTO(km_buffer_drop) km_buffer known = {0};
    list_names(policy->tasks, policy->task_count, &known);
    return km_fail(err, KM_E_USAGE, "there is no task '%.80s': the policy has %s%s", name,
                   policy->task_count > 0 ? km_buffer_text(&known) : "only templates",
                   km_index_hint(&snapshot_of(policy)->tasks, km_slice_of(name)).text);
}

static KM_RESULT refuse_scope(const km_task *task, const char *tool, km_error *err) {
    if (!task->has_tools)
        return km_fail(
            err, KM_E_NO_SCOPE,
            "there is no tool '%.80s': task %s has no tools; add it under 'tools', or leave --tool out", tool,
            task->name);
    if (task->tool_count == 0)
        return km_fail(err, KM_E_NO_SCOPE, "task %s runs only as one of its 'tools', and has none; add one",
                       task->name);
    KM_AUTO(km_buffer_drop) km_buffer known = {0};
    list_names(task->tools, task->tool_count, &known);
    if (tool == NULL)
        return km_fail(err, KM_E_NO_SCOPE, "task %s needs --tool NAME; its tools are %s", task->name,
                       km_buffer_text(&known));
    km_guess guess = {.typed = km_slice_of(tool)};
    for (size_t i = 0; i < task->tool_count; i++)
        km_guess_offer(&guess, km_slice_of(task->tools[i].tool));
    return km_fail(err, KM_E_NO_SCOPE, "there is no tool '%.80s': task %s has %s%s", tool, task->name,
                   km_buffer_text(&known), km_guess_hint(&guess).text);
}

KM_RESULT km_policy_scope(const km_policy *policy, const char *task, const char *tool, const km_task **out,
                          km_error *err) {
    KM_TRY(km_policy_task(policy, task, out, err));
    const km_task *whole = *out;
    for (size_t i = 0; tool != NULL && i < whole->tool_count; i++)
        if (strcmp(whole->tools[i].tool, tool) == 0) {
            *out = &whole->tools[i];
            return KM_OK;
        }
    return tool == NULL && !whole->has_tools ? KM_OK : refuse_scope(whole, tool, err);
}

size_t km_policy_source_count(const km_policy *policy) {
    return 2 * policy->secret_count + (policy->upstream.proxy_auth != NULL) + (policy->judge.auth != NULL);
}

const km_source *km_policy_source(const km_policy *policy, size_t index, const km_secret_spec **secret) {
    bool is_listed = index / 2 < policy->secret_count;
    bool is_upstreams = index == 2 * policy->secret_count && policy->upstream.proxy_auth != NULL;
    const km_secret_spec *owner = is_listed      ? &policy->secrets[index / 2]
                                  : is_upstreams ? policy->upstream.proxy_auth
                                                 : policy->judge.auth;
    if (secret != NULL)
        *secret = owner;
    return is_listed && index % 2 == 1 ? &owner->refresh_token : &owner->from;
}

bool km_task_loads(const km_policy *policy, const km_task *task, const km_secret_spec *secret) {
    for (size_t i = 0; i < task->secret_count; i++)
        if (task->secrets[i] == secret)
            return true;
    return secret == policy->upstream.proxy_auth || (task->uses_judge && secret == policy->judge.auth);
}

bool km_secret_is_for_proxy(const km_policy *policy, const km_secret_spec *secret) {
    return secret == policy->upstream.proxy_auth || secret == policy->judge.auth;
}

const km_pinned_host *km_policy_pinned(const km_policy *policy, const km_host *host) {
    return km_index_get(&snapshot_of(policy)->pinned_hosts, km_host_slice(host));
}

const char *km_protocol_name(km_protocol protocol) {
    return protocol == KM_PROTOCOL_TCP ? "tcp" : protocol == KM_PROTOCOL_TLS ? "tls" : "http";
}
