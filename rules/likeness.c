#include "rules/likeness.h"

static bool same_text(const char *a, const char *b) {
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool same_texts(const char *const *a, const char *const *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!same_text(a[i], b[i]))
            return false;
    return true;
}

static bool same_list(const km_strings *a, const km_strings *b) {
    return a->count == b->count &&
           same_texts((const char *const *)a->items, (const char *const *)b->items, a->count);
}

static bool same_source(const km_source *a, const km_source *b) {
    return a->kind == b->kind && same_text(a->path, b->path) && same_list(&a->words, &b->words) &&
           same_text(a->text, b->text) && same_list(&a->items, &b->items);
}

static bool same_url(const km_token_url *a, const km_token_url *b) {
    if (a == NULL || b == NULL)
        return a == b;
    return km_host_eq(&a->host, &b->host) && a->port == b->port && a->is_tls == b->is_tls &&
           same_text(a->target, b->target);
}

bool km_secrets_are_alike(const km_secret_spec *a, const km_secret_spec *b) {
    if (a == NULL || b == NULL)
        return a == b;
    return a->type == b->type && same_source(&a->from, &b->from) &&
           same_source(&a->refresh_token, &b->refresh_token) && same_list(&a->headers, &b->headers) &&
           same_list(&a->query, &b->query) && a->skips_scrubbing == b->skips_scrubbing &&
           same_url(a->token_url, b->token_url) && same_text(a->client_id, b->client_id) &&
           same_text(a->scope, b->scope);
}

bool km_caps_agree(const km_caps *a, const km_caps *b, km_cap cap) {
    return a->is_named[cap] == b->is_named[cap] && (!a->is_named[cap] || a->values[cap] == b->values[cap]);
}

static bool same_launcher_caps(const km_task *a, const km_task *b) {
    for (km_cap cap = 0; cap <= KM_CAP_DISK; cap++)
        if (!km_caps_agree(&a->caps, &b->caps, cap))
            return false;
    return true;
}

/* The launcher measures a signal only if it was named at launch. */
static bool same_watches(const km_task *a, const km_task *b) {
    for (km_signal signal = 0; signal < KM_SIGNAL_COUNT; signal++)
        if ((signal == KM_SIGNAL_FAILED_COMMANDS || signal >= KM_SIGNAL_CPU) &&
            a->monitor[signal].is_named != b->monitor[signal].is_named)
            return false;
    return true;
}

static bool same_files(const km_files_scope *a, const km_files_scope *b) {
    return same_list(&a->read, &b->read) && same_list(&a->write, &b->write) &&
           same_list(&a->hide, &b->hide) && same_text(a->home, b->home) && same_list(&a->seed, &b->seed);
}

static bool same_commands(const km_command_scope *a, const km_command_scope *b) {
    return a->is_gated == b->is_gated && same_list(&a->names, &b->names) &&
           same_list(&a->folders, &b->folders) && same_list(&a->open_folders, &b->open_folders) &&
           same_list(&a->argument_folders, &b->argument_folders);
}

static bool same_environment(const km_task *a, const km_task *b) {
    if (a->env_pass_count != b->env_pass_count || a->env_set_count != b->env_set_count)
        return false;
    for (size_t i = 0; i < a->env_set_count; i++)
        if (!same_text(a->env_set[i].name, b->env_set[i].name) ||
            !same_text(a->env_set[i].value, b->env_set[i].value))
            return false;
    return same_texts(a->env_pass, b->env_pass, a->env_pass_count);
}

static bool same_secrets(const km_task *a, const km_task *b) {
    for (size_t i = 0; a->secret_count == b->secret_count && i < a->secret_count; i++)
        if (!same_text(a->secrets[i]->name, b->secrets[i]->name) ||
            !km_secrets_are_alike(a->secrets[i], b->secrets[i]))
            return false;
    return a->secret_count == b->secret_count;
}

static bool same_pins(const km_policy *a, const km_policy *b) {
    for (size_t i = 0; a->upstream.host_count == b->upstream.host_count && i < a->upstream.host_count; i++) {
        const km_pinned_host *one = &a->upstream.hosts[i];
        const km_pinned_host *other = &b->upstream.hosts[i];
        if (!same_text(one->name, other->name) || one->address_count != other->address_count ||
            memcmp(one->addresses, other->addresses, one->address_count * sizeof *one->addresses) != 0)
            return false;
    }
    return a->upstream.host_count == b->upstream.host_count;
}

static bool same_resolvers(const km_policy *a, const km_policy *b) {
    for (size_t i = 0; a->upstream.dns_count == b->upstream.dns_count && i < a->upstream.dns_count; i++)
        if (!km_address_eq(&a->upstream.dns[i].address, &b->upstream.dns[i].address) ||
            a->upstream.dns[i].port != b->upstream.dns[i].port)
            return false;
    return a->upstream.dns_count == b->upstream.dns_count;
}

static bool same_upstream(const km_policy *a, const km_policy *b) {
    return same_text(a->upstream.ca_path, b->upstream.ca_path) && same_pins(a, b) && same_resolvers(a, b) &&
           a->upstream.has_proxy == b->upstream.has_proxy &&
           same_text(a->upstream.proxy_host.text, b->upstream.proxy_host.text) &&
           a->upstream.proxy_port == b->upstream.proxy_port &&
           a->upstream.resolves_at_proxy == b->upstream.resolves_at_proxy &&
           km_secrets_are_alike(a->upstream.proxy_auth, b->upstream.proxy_auth);
}

static bool same_judge(const km_policy *a, const km_policy *b) {
    return same_text(a->judge.proxy_host.text, b->judge.proxy_host.text) &&
           a->judge.proxy_port == b->judge.proxy_port && km_secrets_are_alike(a->judge.auth, b->judge.auth) &&
           same_text(a->judge.ca_path, b->judge.ca_path) &&
           same_text(a->judge.return_address, b->judge.return_address) &&
           a->judge.is_trusted == b->judge.is_trusted && a->judge.timeout_ms == b->judge.timeout_ms;
}

void km_launch_differences(const km_policy *policy, const km_task *task, const km_policy *other_policy,
                           const km_task *other, km_strings *keys) {
    const struct {
        const char *key;
        bool is_same;
    } parts[] = {
        {"secrets", same_secrets(task, other)},
        {"env", same_environment(task, other)},
        {"files", same_files(&task->files, &other->files)},
        {"commands", same_commands(&task->commands, &other->commands)},
        {"caps", same_launcher_caps(task, other)},
        {"monitor", same_watches(task, other)},
        {"isolation", task->isolation == other->isolation},
        {"upstream", same_upstream(policy, other_policy)},
        {"judge", !other->uses_judge || (task->uses_judge && same_judge(policy, other_policy))},
        {"ca", same_text(policy->ca_folder, other_policy->ca_folder)},
        {"dns", policy->made_up_range.bits == other_policy->made_up_range.bits &&
                    km_address_eq(&policy->made_up_range.first, &other_policy->made_up_range.first)}};
    for (size_t i = 0; i < KM_COUNT(parts); i++)
        if (!parts[i].is_same)
            km_strings_add(keys, km_slice_of(parts[i].key));
}
