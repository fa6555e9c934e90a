/* An entry of `tests`. */
#include "rules/parse/fields.h"
#include "rules/parse/values.h"
#include "rules/sample.h"

static KM_RESULT read_request(km_builder *builder, km_slice text, km_error *err) {
    km_policy_test *test = builder->test;
    test->text = km_arena_text(builder->arena, km_slice_trim(text));
    km_slice url = km_slice_of(test->text);
    km_slice method = km_slice_word(&url);
    return km_sample_parse(method, km_slice_trim(url), &test->request, err);
}

static KM_RESULT read_expect(km_builder *builder, km_slice text, km_error *err) {
    static const km_decision decisions[] = {KM_ALLOW, KM_DENY, KM_ESCALATE};
    static const char *const names[] = {"allow", "deny", "escalate"};
    size_t index = 0;
    KM_TRY(km_parse_word(builder, text, names, KM_COUNT(names), &index, err));
    builder->test->expected = decisions[index];
    return KM_OK;
}

static KM_RESULT read_word(km_builder *builder, const km_node *node, km_error *err) {
    if (!km_node_is_word(node))
        return km_fail(err, KM_E_POLICY, "'command' is a list of words, as in [git, status]");
    km_arena_add_string(builder->arena, &builder->test->command, km_arena_text(builder->arena, node->text));
    return KM_OK;
}

static KM_RESULT read_command(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field words = {"command", .node = read_word,
                                   .flags = KM_LIST | KM_NOT_EMPTY | KM_REQUIRED};
    km_policy_test *test = builder->test;
    if (test->text != NULL)
        return km_fail(err, KM_E_POLICY, "a test has a 'request' or a 'command', not both");
    KM_TRY(km_read_field(builder, node, &words, err));
    /* No such program would be found, so the test would pass as denied whatever the rules say. */
    if (km_is_command_line(km_slice_of(test->command.items[0])))
        return km_fail(err, KM_E_POLICY,
                       "each word of 'command' is an entry of its own, as in [git, status]");
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    for (size_t i = 0; i < test->command.count; i++)
        km_buffer_format(&line, "%s%s", i > 0 ? " " : "", test->command.items[i]);
    test->text = km_arena_text(builder->arena, km_buffer_slice(&line));
    return KM_OK;
}

static KM_RESULT read_body(km_builder *builder, const km_node *node, km_error *err) {
    km_policy_test *test = builder->test;
    if (test->command.count > 0 || test->request.is_connection)
        return km_fail(err, KM_E_POLICY, "only a test of an HTTP request has a 'body'");
    if (node->kind != KM_NODE_TEXT)
        return km_fail(err, KM_E_POLICY, "'body' is text; put the JSON in single quotes, as in '{\"a\": 1}'");
    test->body = km_slice_of(km_arena_text(builder->arena, node->text));
    return KM_OK;
}

static KM_RESULT read_removed(km_builder *builder, km_slice text, km_error *err) {
    km_policy_test *test = builder->test;
    test->names_removed = true;
    if (test->body.len == 0 || test->expected == KM_DENY)
        return km_fail(err, KM_E_POLICY, "'removed' needs a 'body', and a request that is not denied");
    if (!km_slice_number(text, UINT32_MAX, &test->removed))
        return km_fail(err, KM_E_POLICY, "'removed' is a number of parts, not '%.*s'", KM_QUOTED(text));
    return KM_OK;
}

/* An unknown task or tool is denied, so a test of one that expects that could never fail. */
static KM_RESULT read_task(km_builder *builder, km_slice text, km_error *err) {
    return km_policy_task(builder->policy, km_arena_text(&builder->scratch, text), &builder->test->task, err);
}

static KM_RESULT read_tool(km_builder *builder, km_slice text, km_error *err) {
    km_policy_test *test = builder->test;
    if (test->task == NULL)
        return KM_OK; /* its lack is reported for the whole test */
    const km_task_draft *task = km_index_get(&builder->drafts, km_slice_of(test->task->name));
    const km_task_draft *tool = km_index_get(&task->tools, text);
    if (tool == NULL)
        return km_fail(err, KM_E_POLICY, "%s has no tool '%.*s'%s", test->task->title, KM_QUOTED(text),
                       km_index_hint(&task->tools, text).text);
    test->task = tool->task;
    return KM_OK;
}

static const km_field fields[] = {
    {"request", .text = read_request},
    {"command", .node = read_command},
    {"expect", .text = read_expect, .flags = KM_REQUIRED},
    {"body", .node = read_body},
    {"removed", .text = read_removed},
    {"task", .text = read_task},
    {"tool", .text = read_tool},
};

KM_RESULT km_read_test(km_builder *builder, const km_node *node, km_error *err) {
    km_policy_test *test = builder->test = KM_ARENA_NEW(&builder->scratch, km_policy_test);
    *test = (km_policy_test){.task = km_index_get(&builder->snapshot->tasks, KM_SLICE(KM_DEFAULT_TASK)),
                             .path = node->position.file->path,
                             .line = node->position.line,
                             .column = node->position.column};
    KM_TRY(km_read_fields(builder, node, "a test", fields, KM_COUNT(fields), err));
    if (test->text == NULL)
        return km_fail(err, KM_E_POLICY, "a test needs the key 'request' or 'command'");
    if (test->task == NULL)
        return km_fail(err, KM_E_POLICY,
                       "this test needs a 'task', as the policy has no task " KM_DEFAULT_TASK);
    KM_APPEND(builder->arena, builder->policy->tests, builder->policy->test_count, *test);
    return KM_OK;
}
