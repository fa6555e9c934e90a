/* An entry of `tasks`, but for its rules. */
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

/* Notes that `name` gets its value from `origin`, one of the draft's three tables, and from no other. */
static KM_RESULT claim_variable(km_builder *builder, km_index *origin, const char *name, km_error *err) {
    const km_task_draft *draft = builder->draft;
    km_slice key = km_slice_of(name);
    const char *holder = km_index_get(&draft->secrets, key) != NULL  ? "is a secret of"
                         : km_index_get(&draft->passed, key) != NULL ? "is passed in by 'env.pass' of"
                         : km_index_get(&draft->set, key) != NULL    ? "is given a value by 'env.set' of"
                                                                     : NULL;
    if (holder != NULL)
        return km_fail(err, KM_E_POLICY, "the variable %s can't have two values: it already %s task %s", name,
                       holder, draft->task->name);
    km_index_put(origin, &builder->scratch, key, name);
    return KM_OK;
}

KM_RESULT km_add_task_secret(km_builder *builder, km_slice name, km_error *err) {
    km_task_draft *draft = builder->draft;
    KM_TRY(km_check_variable_name(name, err));
    const km_secret_spec *secret = km_index_get(&builder->secrets_by_name, name);
    if (secret == NULL)
        return km_fail(err, KM_E_POLICY,
                       "there is no secret %.*s; define it under the policy's own 'secrets'",
                       KM_SLICE_ARGS(name));
    if (km_index_get(&draft->secrets, name) != NULL)
        return KM_OK;
    KM_TRY(claim_variable(builder, &draft->secrets, secret->name, err));
    KM_APPEND(builder->arena, draft->task->secrets, draft->task->secret_count, secret);
    return KM_OK;
}

KM_RESULT km_add_passed_variable(km_builder *builder, km_slice name, km_error *err) {
    km_task_draft *draft = builder->draft;
    KM_TRY(km_check_variable_name(name, err));
    const km_secret_spec *secret = km_index_get(&builder->secrets_by_variable, name);
    if (secret != NULL)
        return km_fail(err, KM_E_POLICY,
                       "%.*s belongs to the secret %s, so passing it in could hand over a real key",
                       KM_SLICE_ARGS(name), secret->name);
    if (km_index_get(&draft->passed, name) != NULL)
        return KM_OK;
    const char *kept = km_arena_text(builder->arena, name);
    KM_TRY(claim_variable(builder, &draft->passed, kept, err));
    KM_APPEND(builder->arena, draft->task->env_pass, draft->task->env_pass_count, kept);
    return KM_OK;
}

static KM_RESULT read_set_variable(km_builder *builder, const km_node *node, km_error *err) {
    km_task_draft *draft = builder->draft;
    KM_TRY(km_check_variable_name(node->key->text, err));
    km_variable variable = {km_arena_text(builder->arena, node->key->text),
                            km_arena_text(builder->arena, node->text)};
    if (node->kind == KM_NODE_LIST || node->kind == KM_NODE_MAP)
        return km_fail(err, KM_E_POLICY, "the value of %s must be text; put it in quotes", variable.name);
    KM_TRY(claim_variable(builder, &draft->set, variable.name, err));
    KM_APPEND(builder->arena, draft->task->env_set, draft->task->env_set_count, variable);
    return KM_OK;
}

static KM_RESULT read_env(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {
        {"pass", .text = km_add_passed_variable, .flags = KM_LIST},
        {"set", .node = read_set_variable, .flags = KM_NAMED},
    };
    return km_read_fields(builder, node, "'env'", fields, KM_COUNT(fields), err);
}

KM_RESULT km_add_private_range(km_builder *builder, km_slice text, km_error *err) {
    km_task *task = builder->draft->task;
    km_range range;
    KM_TRY(km_parse_range(text, &range, err));
    KM_APPEND(builder->arena, task->private_ranges, task->private_count, range);
    return KM_OK;
}

static KM_RESULT read_otherwise(km_builder *builder, km_slice text, km_error *err) {
    if (km_slice_eq_nocase(text, KM_SLICE("escalate")))
        return km_fail_not_built(err, "'otherwise: escalate'");
    if (!km_slice_eq_nocase(text, KM_SLICE("deny")))
        return km_fail(err, KM_E_POLICY, "'%s' can only be deny; the rule \"*\" allows every public host",
                       builder->key);
    return KM_OK;
}

static const km_field task_fields[] = {
    {"allow", .node = km_read_allow_rule, .flags = KM_LIST},
    {"deny", .node = km_read_deny_rule, .flags = KM_LIST},
    {"secrets", .text = km_add_task_secret, .flags = KM_LIST},
    {"private", .text = km_add_private_range, .flags = KM_LIST},
    {"env", .node = read_env},
    {"otherwise", .text = read_otherwise},
    {.key = "use"},
    {.key = "extends"},
    {.key = "escalate"},
    {.key = "approval_timeout"},
    {.key = "files"},
    {.key = "caps"},
    {.key = "monitor"},
    {.key = "isolation"},
    {.key = "judge"},
    {.key = "users"},
    {.key = "tools"},
    {.key = "commands"},
};

void km_begin_task(km_builder *builder, km_slice name) {
    km_task_draft *draft = KM_ARENA_NEW(&builder->scratch, km_task_draft);
    km_task *task = draft->task = &builder->tasks[builder->policy->task_count++];
    task->name = km_arena_text(builder->arena, name);
    task->allow = draft->allow = KM_ARENA_NEW(builder->arena, km_rule_set);
    task->deny = draft->deny = KM_ARENA_NEW(builder->arena, km_rule_set);
    draft->deny->is_deny = true;
    km_index_put(&builder->snapshot->tasks, builder->arena, km_slice_of(task->name), task);
    km_index_put(&builder->drafts, &builder->scratch, km_slice_of(task->name), draft);
    builder->draft = draft;
}

KM_RESULT km_read_task(km_builder *builder, const km_node *node, km_error *err) {
    KM_TRY(km_check_label(node->key->text, "a task's name", err));
    km_begin_task(builder, node->key->text);
    KM_TRY(km_read_fields(builder, node, "a task", task_fields, KM_COUNT(task_fields), err));
    return km_refuse_overlaps(builder, err);
}
