/* A preset's secrets, and those of the policy's own that take their place. */
#include "rules/parse/hosts.h"
#include "rules/parse/values.h"

static bool is_users(const km_secret_spec *secret) {
    return secret != NULL && secret->preset == NULL;
}

/* The included file that keeps this secret of the policy's for other tasks than the current one; or NULL. */
static const km_part *other_tenant_with(const km_builder *builder, km_slice name) {
    const km_task_draft *task = builder->draft->parent != NULL ? builder->draft->parent : builder->draft;
    const km_part *owner = km_part_of(km_index_get(&builder->secret_nodes, name));
    bool is_own = task->node != NULL && km_part_of(task->node) == owner;
    return !is_own && km_part_is_tenants(builder, owner) ? owner : NULL;
}

/* The task's own secret in that variable, else the policy's of that name; or NULL. */
static const km_secret_spec *stand_in_for(const km_builder *builder, const km_node *node) {
    const km_task *task = builder->draft->task;
    for (size_t i = 0; i < task->secret_count; i++)
        if (is_users(task->secrets[i]) && km_strings_has(&task->secrets[i]->variables, node->key->text.ptr))
            return task->secrets[i];
    const km_secret_spec *namesake = km_index_get(&builder->secrets_by_name, node->key->text);
    return is_users(namesake) && other_tenant_with(builder, node->key->text) == NULL ? namesake : NULL;
}

/* Of the hosts in the preset's entry, one that the secret doesn't have; or NULL. */
static const char *host_lacking(km_builder *builder, const km_secret_spec *secret, const km_node *node) {
    for (const km_node *item = km_node_get(node, "hosts")->first; item != NULL; item = item->next) {
        km_host_pattern host;
        km_error unused;
        if (km_failed(km_parse_host_pattern(&builder->scratch, item->text, &host, &unused)) ||
            !km_secret_covers(secret, &host))
            return item->text.ptr;
    }
    return NULL;
}

/* Whoever gives a task a key doesn't mean it to have their login too. */
static bool is_made_needless(km_builder *builder, const km_node *secrets, const km_node *node) {
    for (const km_node *other = secrets->first; other != NULL; other = other->next) {
        const km_secret_spec *stand_in = stand_in_for(builder, other);
        if (stand_in != NULL && host_lacking(builder, stand_in, node) == NULL)
            return true;
    }
    return false;
}

static bool passes(const km_task *task, const char *name) {
    return km_strings_has(&(km_strings){(char **)task->env_pass, task->env_pass_count}, name);
}

/* As for a secret of the file's, which is known before any task is read. */
static KM_RESULT check_is_not_passed(const km_policy *policy, const char *name, km_error *err) {
    for (const km_task *task = policy->tasks; task < policy->tasks + policy->task_count; task++) {
        bool is_passed = passes(task, name);
        for (size_t i = 0; i < task->tool_count; i++)
            is_passed |= passes(&task->tools[i], name);
        if (is_passed)
            return km_fail(err, KM_E_POLICY, "%s holds its key, but 'env.pass' of %s would hand that over",
                           name, task->title);
    }
    return KM_OK;
}

/* The policy says where its keys may go; a preset can't send one further. */
static KM_RESULT check_is_not_read(const km_policy *policy, const char *name, km_error *err) {
    for (size_t i = 0; i < km_policy_source_count(policy); i++) {
        const km_secret_spec *owner = NULL;
        const km_source *source = km_policy_source(policy, i, &owner);
        if (source->kind == KM_SOURCE_ENV && km_strings_has(&source->items, name))
            return km_fail(err, KM_E_POLICY,
                           "%s holds the key of the policy's secret %s; give the task that, with 'as: %s'",
                           name, owner->name, name);
    }
    return KM_OK;
}

/* Presets that share a secret define it alike, but for `optional`. What each needs is kept by the task. */
static KM_RESULT define(km_builder *builder, const km_opened_preset *opened, const km_node *node,
                        km_secret_spec **out, km_error *err) {
    *out = km_index_get(&builder->secrets_by_name, node->key->text);
    if (is_users(*out))
        return km_fail(err, KM_E_POLICY,
                       "%s defines %s for its own tasks; give it another name there, and 'as: %s'",
                       other_tenant_with(builder, node->key->text)->file.name, (*out)->name, (*out)->name);
    if (*out != NULL) {
        (*out)->is_optional |= km_node_get(node, "optional") != NULL;
        return KM_OK;
    }
    KM_TRY(check_is_not_passed(builder->policy, node->key->text.ptr, err));
    KM_TRY(check_is_not_read(builder->policy, node->key->text.ptr, err));
    KM_TRY(km_read_secret(builder, node, err));
    *out = builder->secret;
    (*out)->preset = opened->preset->name;
    return KM_OK;
}

/* Where data can be sent, a host without a secret would take anybody's key. */
static KM_RESULT add_stand_in(km_builder *builder, const km_preset *preset, const km_secret_spec *stand_in,
                              const km_node *node, km_error *err) {
    const char *lacking = preset->needs_key ? host_lacking(builder, stand_in, node) : NULL;
    if (lacking != NULL)
        return km_fail(err, KM_E_POLICY, "the policy defines %s, and %s is not among its hosts; add it there",
                       stand_in->name, lacking);
    return km_give_secret(builder, stand_in, err);
}

/* A tenant who forgot a key must not spend the operator's. A template may leave the key to its tasks. */
static KM_RESULT do_without(const km_builder *builder, const km_preset *preset, const km_node *node,
                            km_error *err) {
    if (!preset->needs_key || builder->definition->is_template)
        return KM_OK;
    return km_fail(err, KM_E_POLICY,
                   "an included file's task doesn't get keymoat's own key or login; give it a secret with "
                   "'as: %s', or let it extend a template of the main policy that has this 'use'",
                   node->key->text.ptr);
}

KM_RESULT km_add_preset_secrets(km_builder *builder, const km_preset_use *use, km_error *err) {
    const km_opened_preset *opened = use->opened;
    km_task *task = builder->draft->task;
    km_key_need need = {.preset = opened->preset->name};
    bool has_stand_in = false;
    for (const km_node *node = opened->secrets->first; node != NULL; node = node->next) {
        const km_secret_spec *stand_in = stand_in_for(builder, node);
        km_secret_spec *own = NULL;
        if (stand_in != NULL) {
            KM_TRY(add_stand_in(builder, opened->preset, stand_in, node, err));
            has_stand_in = true;
        } else if (is_made_needless(builder, opened->secrets, node)) {
            continue;
        } else if (use->is_tenants) {
            KM_TRY(do_without(builder, opened->preset, node, err));
        } else {
            KM_TRY(define(builder, opened, node, &own, err));
            const km_secret_spec *secret = own;
            KM_TRY(km_give_secret(builder, secret, err));
            KM_APPEND(builder->arena, need.secrets, need.secret_count, secret);
        }
    }
    if (opened->preset->needs_key && !has_stand_in)
        KM_APPEND(builder->arena, task->key_needs, task->key_need_count, need);
    return KM_OK;
}
