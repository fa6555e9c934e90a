/* A model's answer: whatever it says, the policy gains only rules and tests. The same bytes are the intent,
 * so that they are quoted too. */
#include "cli/author/compiled.h"
#include "cli/author/llm_answer.h"
#include "rules/parse/document.h"
#include "tests/fuzz/fuzz.h"

static void read_as_response(km_slice input, km_llm_api api) {
    KM_AUTO(km_llm_endpoint_drop) km_llm_endpoint endpoint = {.api = api, .mask = km_mask_new()};
    KM_AUTO(km_llm_answer_drop) km_llm_answer answer = {0};
    km_error err;
    if (!km_failed(km_llm_answer_read(&endpoint, 200, input, &answer, &err)))
        REQUIRE(answer.mishap != NULL || km_buffer_len(&answer.text) > 0);
}

static size_t count_under(const km_node *map, const char *key) {
    const km_node *list = km_node_get(map, key);
    return list != NULL ? list->count : 0;
}

static void require_only_rules_and_tests(const km_proposal *proposal, km_slice text) {
    KM_AUTO(km_arena_drop) km_arena arena = {0};
    km_policy_file file = {.text = text};
    const km_node *root = NULL;
    km_position at;
    km_error err;
    REQUIRE(!km_failed(km_document_read(&arena, &file, &root, &at, &err)));
    REQUIRE(root->count == 3 && count_under(root, "tasks") == 1);
    REQUIRE(count_under(root, "tests") == proposal->scenario_count);
    const km_node *task = km_node_get(root, "tasks")->first;
    size_t rules = 0;
    for (const km_node *list = task->first; list != NULL; list = list->next)
        rules += list->count;
    REQUIRE(rules == proposal->rule_count);
    REQUIRE(rules == count_under(task, "allow") + count_under(task, "deny") + count_under(task, "escalate") +
                         count_under(task, "commands"));
}

static void check(km_slice input) {
    read_as_response(input, KM_LLM_ANTHROPIC);
    read_as_response(input, KM_LLM_OPENAI);
    KM_AUTO(km_intent_drop) km_intent intent = {.count = 0};
    km_error err;
    if (km_failed(km_intent_parse(input, &intent, &err)))
        return;
    KM_AUTO(km_proposal_drop) km_proposal proposal = {.intent = &intent};
    KM_AUTO(km_strings_drop) km_strings faults = {0};
    km_proposal_take_rules(&proposal, input, &faults);
    if (faults.count > 0)
        return;
    km_arguments arguments = {.llm_model = "model", .operands = {(char *[]){(char[]){"intent"}, NULL}, 1}};
    KM_AUTO(km_compile_base_drop) km_compile_base base = {0};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    REQUIRE(!km_failed(km_compile_base_read(&arguments, &base, &err)));
    REQUIRE(!km_failed(km_compiled_write(&base, &proposal, &text, &err)));
    require_only_rules_and_tests(&proposal, km_buffer_slice(&text));
}

FUZZ(check)
