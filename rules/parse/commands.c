/* `commands`. */
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

static void add_argument(km_builder *builder, km_argument_rule argument) {
    KM_APPEND(builder->arena, builder->command->arguments, builder->command->argument_count, argument);
}

static KM_RESULT read_regex(km_builder *builder, km_slice text, km_error *err) {
    km_argument_rule argument = {KM_ARGUMENT_REGEX, km_arena_text(builder->arena, text), NULL};
    KM_TRY(km_regex_compile(builder->arena, text, &argument.regex, err));
    add_argument(builder, argument);
    return KM_OK;
}

static KM_RESULT read_argument_folder(km_builder *builder, km_slice text, km_error *err) {
    km_argument_rule argument = {.kind = KM_ARGUMENT_UNDER};
    KM_TRY(km_parse_sandbox_path(builder, text, &argument.text, err));
    add_argument(builder, argument);
    return KM_OK;
}

static KM_RESULT read_argument(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {{"regex", .text = read_regex},
                                      {"under", .text = read_argument_folder, .flags = KM_PATH}};
    if (builder->command->allows_more)
        return km_fail(err, KM_E_POLICY, "\"...\" stands for all other arguments, so it must come last");
    if (node->kind == KM_NODE_MAP && node->count == 1)
        return km_read_fields(builder, node, "an argument", fields, KM_COUNT(fields), err);
    if (!km_node_is_word(node))
        return km_fail(err, KM_E_POLICY, "an argument is text, {regex: PATTERN}, {under: DIR} or \"...\"");
    if (km_slice_eq(node->text, KM_SLICE("...")))
        builder->command->allows_more = true;
    else
        add_argument(builder, (km_argument_rule){.text = km_arena_text(builder->arena, node->text)});
    return KM_OK;
}

static KM_RESULT read_arguments(km_builder *builder, const km_node *node, km_error *err) {
    builder->command->allows_more = false;
    return km_read_field(builder, node, &(km_field){"args", .node = read_argument, .flags = KM_LIST}, err);
}

static KM_RESULT read_name(km_builder *builder, km_slice text, km_error *err) {
    if (km_is_command_line(text))
        return km_fail(err, KM_E_POLICY,
                       "a command's name has no spaces; give arguments as in {run: git, args: [status]}");
    if (km_slice_has(text, '*') || km_slice_ends(text, KM_SLICE("/")))
        return km_fail(err, KM_E_POLICY,
                       "a command is one file; {run: {under: DIR}} allows all that are in a folder");
    return km_parse_sandbox_path(builder, text, &builder->command->run, err);
}

static KM_RESULT read_folder(km_builder *builder, km_slice text, km_error *err) {
    builder->command->is_folder = true;
    return km_parse_sandbox_path(builder, text, &builder->command->run, err);
}

static KM_RESULT read_run(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {{"under", .text = read_folder, .flags = KM_REQUIRED | KM_PATH}};
    if (node->kind == KM_NODE_MAP)
        return km_read_fields(builder, node, "'run'", fields, KM_COUNT(fields), err);
    return km_read_field(builder, node, &(km_field){builder->key, .text = read_name}, err);
}

static KM_RESULT read_id(km_builder *builder, km_slice text, km_error *err) {
    return km_claim_rule_id(builder, text, "commands", &builder->command->name, err);
}

static KM_RESULT read_escalate(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_flag(builder, text, &builder->command->escalates, err);
}

static KM_RESULT read_command(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {
        {"run", .node = read_run, .flags = KM_REQUIRED},
        {"args", .node = read_arguments},
        {"id", .text = read_id},
        {"escalate", .text = read_escalate},
    };
    km_task *task = builder->draft->task;
    km_command_rule *rule = builder->command = KM_ARENA_NEW(&builder->scratch, km_command_rule);
    rule->name = km_rule_place(builder);
    rule->allows_more = true;
    if (km_node_get(node, "under") != NULL)
        return km_fail(err, KM_E_POLICY, "a folder of commands is written {run: {under: DIR}}");
    KM_TRY(node->kind == KM_NODE_MAP
               ? km_read_fields(builder, node, "a command", fields, KM_COUNT(fields), err)
               : read_run(builder, node, err));
    KM_APPEND(builder->arena, task->command_rules, task->command_rule_count, *rule);
    km_command_draft place = {node->position, builder->layer.base == NULL};
    KM_APPEND(&builder->scratch, builder->draft->commands, builder->draft->command_count, place);
    return KM_OK;
}

static void add_once(km_builder *builder, km_index *seen, km_strings *list, const char *text) {
    if (km_index_get(seen, km_slice_of(text)) != NULL)
        return;
    km_index_put(seen, &builder->scratch, km_slice_of(text), text);
    km_arena_add_string(builder->arena, list, text);
}

void km_list_what_to_look_up(km_builder *builder) {
    km_task *task = builder->draft->task;
    km_command_scope *scope = &task->commands;
    struct {
        km_index names, folders, open_folders, argument_folders;
    } seen = {0};
    for (size_t i = 0; i < task->command_rule_count; i++) {
        const km_command_rule *rule = &task->command_rules[i];
        if (rule->is_folder)
            add_once(builder, &seen.folders, &scope->folders, rule->run);
        else
            add_once(builder, &seen.names, &scope->names, rule->run);
        if (rule->is_folder && !km_command_rule_reads_arguments(rule))
            add_once(builder, &seen.open_folders, &scope->open_folders, rule->run);
        for (size_t j = 0; j < rule->argument_count; j++)
            if (rule->arguments[j].kind == KM_ARGUMENT_UNDER)
                add_once(builder, &seen.argument_folders, &scope->argument_folders, rule->arguments[j].text);
    }
}

KM_RESULT km_read_commands(km_builder *builder, const km_node *node, km_error *err) {
    builder->draft->task->commands.is_gated = true;
    return km_read_field(builder, node, &(km_field){"commands", .node = read_command, .flags = KM_LIST}, err);
}
