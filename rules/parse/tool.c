/* An entry of `tools`: a task of its own, which takes from its parent what it doesn't say itself. */
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

/* Rules are shared with the task. Other lists are copied, which a small file could ask for very often. */
enum { MAX_INHERITED = 250000 };

bool km_tool_inherits(const km_task_draft *draft, const char *list) {
    bool adds = strcmp(list, "deny") == 0 || strcmp(list, "escalate") == 0;
    return draft->parent != NULL && (adds || !km_draft_says(draft, list, NULL));
}

bool km_rule_holds_for(const km_task_draft *draft, const km_task_draft *owner, const km_rule_draft *rule) {
    return owner == draft || rule->is_generous || draft->allow->base != NULL;
}

/* What the tool's own keys are read on top of. */
static void inherit_settings(km_task_draft *draft) {
    km_task *tool = draft->task;
    const km_task *task = draft->parent->task;
    tool->caps = task->caps;
    memcpy(tool->monitor, task->monitor, sizeof tool->monitor);
    tool->isolation = task->isolation;
    tool->files.home = task->files.home;
    tool->escalates_otherwise = task->escalates_otherwise;
    tool->approval_timeout_ms = task->approval_timeout_ms;
    tool->judges_all = task->judges_all;
    tool->conditions = task->conditions;
    tool->users = task->users;
    draft->judge_at = draft->parent->judge_at;
    km_rule_set_extend(draft->deny, task->deny);
    km_rule_set_extend(draft->escalate, task->escalate);
    if (km_tool_inherits(draft, "allow")) {
        km_rule_set_extend(draft->allow, task->allow);
        tool->relays_tcp = task->relays_tcp;
        tool->relays_tls = task->relays_tls;
    }
    if (km_tool_inherits(draft, "commands")) {
        tool->commands = task->commands;
        tool->command_rules = task->command_rules;
        tool->command_rule_count = task->command_rule_count;
    }
}

/* Where the tool gives a variable a value in any way, that holds. */
static void inherit_variables(km_builder *builder, km_task_draft *draft) {
    km_task *tool = draft->task;
    const km_task *task = draft->parent->task;
    for (size_t i = 0; !km_draft_says(draft, "env", "pass") && i < task->env_pass_count; i++)
        if (km_claim_free_variable(builder, &draft->passed, task->env_pass[i]))
            KM_APPEND(builder->arena, tool->env_pass, tool->env_pass_count, task->env_pass[i]);
    for (size_t i = 0; i < task->env_set_count; i++)
        if (km_claim_free_variable(builder, &draft->set, task->env_set[i].name))
            KM_APPEND(builder->arena, tool->env_set, tool->env_set_count, task->env_set[i]);
}

static void copy_paths(km_arena *arena, const km_strings *from, km_strings but, km_strings *to) {
    for (size_t i = 0; i < from->count; i++)
        if (!km_strings_has(&but, from->items[i]))
            km_arena_add_string(arena, to, from->items[i]);
}

static void inherit_files(km_arena *arena, km_task_draft *draft) {
    km_files_scope *files = &draft->task->files;
    const km_files_scope own = *files;
    const km_files_scope *tasks = &draft->parent->task->files;
    if (!km_draft_says(draft, "files", "read"))
        copy_paths(arena, &tasks->read, own.write, &files->read);
    if (!km_draft_says(draft, "files", "write"))
        copy_paths(arena, &tasks->write, own.read, &files->write);
    copy_paths(arena, &tasks->hide, (km_strings){0}, &files->hide);
}

static KM_RESULT inherit_lists(km_builder *builder, km_task_draft *draft, km_error *err) {
    km_task *tool = draft->task;
    const km_task *task = draft->parent->task;
    builder->inherited += task->private_count + task->env_pass_count + task->env_set_count +
                          task->files.read.count + task->files.write.count + task->files.hide.count +
                          task->files.seed.count;
    if (builder->inherited > MAX_INHERITED)
        return km_fail(
            err, KM_E_POLICY,
            "the tools inherit over the limit of %d entries of 'env', 'files' and 'private' in all",
            MAX_INHERITED);
    for (size_t i = 0; km_tool_inherits(draft, "private") && i < task->private_count; i++)
        KM_APPEND(builder->arena, tool->private_ranges, tool->private_count, task->private_ranges[i]);
    inherit_variables(builder, draft);
    inherit_files(builder->arena, draft);
    for (size_t i = 0; i < task->files.seed.count; i += 2)
        km_add_seed(builder, task->files.seed.items[i], task->files.seed.items[i + 1], false);
    return KM_OK;
}

static km_task_draft *begin_tool(km_builder *builder, km_task_draft *parent, const km_node *node) {
    km_task *task = parent->task;
    km_task *tool = (km_task *)&task->tools[task->tool_count++];
    km_task_draft *draft = km_begin_draft(builder, tool);
    draft->parent = parent;
    tool->name = task->name;
    tool->tool = km_arena_text(builder->arena, node->key->text);
    tool->title = km_arena_format(builder->arena, "%s (tool %s)", task->title, tool->tool);
    km_index_put(&parent->tools, &builder->scratch, node->key->text, draft);
    return draft;
}

/* A base's tool and one of the same name are layers of one tool. */
static KM_RESULT note_tool(km_builder *builder, const km_node *node, km_error *err) {
    km_task_draft *parent = builder->draft;
    KM_TRY(km_check_label(node->key->text, "a tool's name", err));
    km_task_draft *draft = km_index_get(&parent->tools, node->key->text);
    if (draft == NULL)
        draft = begin_tool(builder, parent, node);
    km_add_layer(builder, draft, (km_layer){node, builder->layer.base});
    builder->draft = parent;
    return KM_OK;
}

static KM_RESULT read_tool(km_builder *builder, km_task_draft *draft, km_error *err) {
    builder->draft = draft;
    inherit_settings(draft);
    KM_TRY(km_read_scope(builder, err));
    KM_TRY(inherit_lists(builder, draft, err));
    KM_TRY(km_read_presets(builder, err));
    return km_settle_scope(builder, err);
}

KM_RESULT km_read_tools(km_builder *builder, km_error *err) {
    static const km_field field = {"tools", .node = note_tool, .flags = KM_NAMED};
    const km_task_draft *parent = builder->draft;
    km_task *task = parent->task;
    task->tools = km_arena_alloc(builder->arena, parent->tool_entries, sizeof *task);
    for (size_t i = 0; i < parent->layer_count; i++) {
        builder->layer = parent->layers[i];
        KM_TRY(km_read_key(builder, builder->layer.node, &field, err));
    }
    for (size_t i = 0; i < task->tool_count; i++)
        KM_TRY(read_tool(builder, km_index_get(&parent->tools, km_slice_of(task->tools[i].tool)), err));
    return KM_OK;
}
