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
    if (km_slice_eq_nocase(text, KM_SLICE("escalate")))
        return km_fail_not_built(err, "'expect: escalate'");
    builder->test->expects_allow = km_slice_eq_nocase(text, KM_SLICE("allow"));
    if (!builder->test->expects_allow && !km_slice_eq_nocase(text, KM_SLICE("deny")))
        return km_fail(err, KM_E_POLICY, "'expect' is allow or deny, not '%.*s'", KM_QUOTED(text));
    return KM_OK;
}

/* An unknown task is denied, so a test of one that expects that could never fail. */
static KM_RESULT read_task(km_builder *builder, km_slice text, km_error *err) {
    const km_task *task = NULL;
    builder->test->task = km_arena_text(builder->arena, text);
    return km_policy_task(builder->policy, builder->test->task, &task, err);
}

static const km_field fields[] = {
    {"request", .text = read_request, .flags = KM_REQUIRED},
    {"expect", .text = read_expect, .flags = KM_REQUIRED},
    {"task", .text = read_task},
    {.key = "tool"},
    {.key = "command"},
};

KM_RESULT km_read_test(km_builder *builder, const km_node *node, km_error *err) {
    km_policy_test *test = builder->test = KM_ARENA_NEW(&builder->scratch, km_policy_test);
    *test = (km_policy_test){
        .task = KM_DEFAULT_TASK, .line = node->position.line, .column = node->position.column};
    KM_TRY(km_read_fields(builder, node, "a test", fields, KM_COUNT(fields), err));
    if (km_index_get(&builder->drafts, km_slice_of(test->task)) == NULL)
        return km_fail(err, KM_E_POLICY,
                       "this test needs a 'task', as the policy has no task " KM_DEFAULT_TASK);
    KM_APPEND(builder->arena, builder->policy->tests, builder->policy->test_count, *test);
    return KM_OK;
}
