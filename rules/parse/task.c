/* An entry of `tasks`, but for its rules. */
#include "rules/amount.h"
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

enum { DEFAULT_APPROVAL_TIMEOUT_MS = 5 * 60 * 1000 };

/* How the variable gets its value, or NULL. */
static const char *origin_of(const km_task_draft *draft, const char *name) {
    km_slice key = km_slice_of(name);
    return km_index_get(&draft->secrets, key) != NULL  ? "is a secret of"
           : km_index_get(&draft->passed, key) != NULL ? "is passed in by 'env.pass' of"
           : km_index_get(&draft->set, key) != NULL    ? "is given a value by 'env.set' of"
                                                       : NULL;
}

bool km_claim_free_variable(km_builder *builder, km_index *origin, const char *name) {
    if (origin_of(builder->draft, name) != NULL)
        return false;
    km_index_put(origin, &builder->scratch, km_slice_of(name), name);
    return true;
}

static KM_RESULT claim_variable(km_builder *builder, km_index *origin, const char *name, km_error *err) {
    if (km_claim_free_variable(builder, origin, name))
        return KM_OK;
    return km_fail(err, KM_E_POLICY, "the variable %s can't have two values: it already %s %s", name,
                   origin_of(builder->draft, name), builder->draft->task->title);
}

KM_RESULT km_give_secret(km_builder *builder, const km_secret_spec *secret, km_error *err) {
    km_task_draft *draft = builder->draft;
    km_slice name = km_slice_of(secret->name);
    if (km_index_get(&draft->secret_names, name) != NULL)
        return KM_OK;
    if (secret->preset == NULL)
        KM_TRY(km_check_secret_owner(builder, name, err));
    km_index_put(&draft->secret_names, &builder->scratch, name, secret);
    for (size_t i = 0; i < secret->variables.count; i++)
        KM_TRY(claim_variable(builder, &draft->secrets, secret->variables.items[i], err));
    KM_APPEND(builder->arena, draft->task->secrets, draft->task->secret_count, secret);
    return KM_OK;
}

/* A preset's secret is known only where the preset is used, so that the order of tasks doesn't matter. */
KM_RESULT km_add_task_secret(km_builder *builder, km_slice name, km_error *err) {
    const km_task_draft *draft = builder->draft;
    KM_TRY(km_check_variable_name(name, err));
    const km_secret_spec *secret = km_index_get(&builder->secrets_by_name, name);
    if (secret != NULL &&
        (secret->preset == NULL ||
         (draft->parent != NULL && km_index_get(&draft->parent->secret_names, name) != NULL)))
        return km_give_secret(builder, secret, err);
    if (km_preset_brings(draft, name))
        return KM_OK;
    return km_fail(err, KM_E_POLICY, "there is no secret %.*s; define it under the policy's own 'secrets'%s",
                   KM_SLICE_ARGS(name), km_index_hint(&builder->secrets_by_name, name).text);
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
    const size_t *inherited = km_index_get(&draft->set_places, node->key->text);
    if (inherited != NULL) {
        ((km_variable *)draft->task->env_set)[*inherited] = variable;
        return KM_OK;
    }
    KM_TRY(claim_variable(builder, &draft->set, variable.name, err));
    size_t *place = KM_ARENA_NEW(&builder->scratch, size_t);
    *place = draft->task->env_set_count;
    km_index_put(&draft->set_places, &builder->scratch, node->key->text, place);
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
    if (km_slice_eq_nocase(text, KM_SLICE("allow")))
        return km_fail(err, KM_E_POLICY,
                       "'otherwise' is deny or escalate; the rule \"*\" allows every public host");
    return km_parse_choice(builder, text, "deny", "escalate", &builder->draft->task->escalates_otherwise,
                           err);
}

static KM_RESULT read_approval_timeout(km_builder *builder, km_slice text, km_error *err) {
    uint64_t *ms = &builder->draft->task->approval_timeout_ms;
    KM_TRY(km_amount_parse(KM_AMOUNT_TIME, builder->key, text, ms, err));
    return *ms > 0 ? KM_OK
                   : km_fail(err, KM_E_POLICY, "'approval_timeout' can't be zero; give a time such as 5m");
}

static KM_RESULT read_isolation(km_builder *builder, km_slice text, km_error *err) {
    bool is_gvisor = false;
    KM_TRY(km_parse_choice(builder, text, km_isolation_name(KM_ISOLATION_NAMESPACES),
                           km_isolation_name(KM_ISOLATION_GVISOR), &is_gvisor, err));
    builder->draft->task->isolation = is_gvisor ? KM_ISOLATION_GVISOR : KM_ISOLATION_NAMESPACES;
    return KM_OK;
}

/* Tools are read once their task is complete. */
static KM_RESULT prepare_for_tools(km_builder *builder, const km_node *node, km_error *err) {
    km_task *task = builder->draft->task;
    if (task->tool != NULL)
        return km_fail(err, KM_E_POLICY, "a tool can't have 'tools'; put them beside it");
    task->has_tools = true;
    builder->draft->tool_entries += node->count;
    return KM_OK;
}

/* km_define_task has read it. */
static KM_RESULT refuse_in_tool(km_builder *builder, const km_node *node, km_error *err) {
    (void)node;
    return builder->draft->parent == NULL
               ? KM_OK
               : km_fail(err, KM_E_POLICY, "only a task has '%s', not a tool", builder->key);
}

KM_RESULT km_read_scope(km_builder *builder, km_error *err) {
    static const km_field fields[] = {
        {"use", .text = km_note_preset, .flags = KM_LIST},
        {"allow", .node = km_read_allow_rule, .flags = KM_LIST},
        {"deny", .node = km_read_deny_rule, .flags = KM_LIST},
        {"escalate", .node = km_read_escalate_rule, .flags = KM_LIST},
        {"secrets", .text = km_add_task_secret, .flags = KM_LIST},
        {"private", .text = km_add_private_range, .flags = KM_LIST},
        {"env", .node = read_env},
        {"otherwise", .text = read_otherwise},
        {"approval_timeout", .text = read_approval_timeout},
        {"judge", .text = km_read_task_judge},
        {"users", .text = km_add_user, .flags = KM_LIST | KM_NOT_EMPTY},
        {"files", .node = km_read_files},
        {"caps", .node = km_read_caps},
        {"monitor", .node = km_read_monitor},
        {"isolation", .text = read_isolation},
        {"commands", .node = km_read_commands},
        {"tools", .node = prepare_for_tools},
        {"extends", .node = refuse_in_tool},
        {"template", .node = refuse_in_tool},
    };
    const km_task_draft *draft = builder->draft;
    for (size_t i = 0; i < draft->layer_count; i++) {
        builder->layer = draft->layers[i];
        builder->at = builder->layer.node->key->position;
        KM_TRY(km_read_fields(builder, builder->layer.node, draft->parent != NULL ? "a tool" : "a task",
                              fields, KM_COUNT(fields), err));
    }
    if (km_draft_says(draft, "commands", NULL))
        km_list_what_to_look_up(builder);
    return KM_OK;
}

KM_RESULT km_settle_scope(km_builder *builder, km_error *err) {
    KM_TRY(km_refuse_overlaps(builder, err));
    return km_settle_judge(builder, err);
}

km_task_draft *km_begin_draft(km_builder *builder, km_task *task) {
    km_task_draft *draft = builder->draft = KM_ARENA_NEW(&builder->scratch, km_task_draft);
    const km_task_draft *listed = draft;
    KM_APPEND(&builder->scratch, builder->all_drafts, builder->all_draft_count, listed);
    draft->task = task;
    task->allow = draft->allow = KM_ARENA_NEW(builder->arena, km_rule_set);
    task->deny = draft->deny = KM_ARENA_NEW(builder->arena, km_rule_set);
    task->escalate = draft->escalate = KM_ARENA_NEW(builder->arena, km_rule_set);
    task->approval_timeout_ms = DEFAULT_APPROVAL_TIMEOUT_MS;
    draft->allow->decision = KM_ALLOW;
    draft->deny->decision = KM_DENY;
    draft->escalate->decision = KM_ESCALATE;
    return draft;
}

static void begin_named(km_builder *builder, km_task *task, km_slice name) {
    task->name = km_arena_text(builder->arena, name);
    task->title = km_arena_format(builder->arena, "task %s", task->name);
    memcpy(task->monitor, km_default_thresholds, sizeof task->monitor);
    km_begin_draft(builder, task);
}

void km_begin_task(km_builder *builder, km_slice name) {
    km_task *task = &builder->tasks[builder->policy->task_count++];
    begin_named(builder, task, name);
    km_index_put(&builder->snapshot->tasks, builder->arena, km_slice_of(task->name), task);
    km_index_put(&builder->drafts, &builder->scratch, km_slice_of(task->name), builder->draft);
}

void km_begin_template(km_builder *builder, km_slice name) {
    km_task *task = KM_ARENA_NEW(builder->arena, km_task);
    begin_named(builder, task, name);
    km_index_put(&builder->snapshot->templates, builder->arena, km_slice_of(task->name), task);
}
