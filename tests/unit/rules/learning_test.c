/* --learn. */
#include "rules/command.h"
#include "rules/sample.h"
#include "tests/unit/base/rig.h"

static const km_policy *learning_policy(void) {
    static const km_policy_file file = {
        KM_SLICE_INIT("version: 1\n"
                      "tasks:\n"
                      "  other: {}\n"
                      "  default:\n"
                      "    otherwise: escalate\n"
                      "    allow:\n"
                      "      - {host: llm.test, paths: [/v1], json: {refuse: [{at: /x}]}}\n"
                      "      - {host: db.test, ports: [5432], protocol: tcp}\n"
                      "    deny: [{host: a.test, paths: [/admin]}]\n"
                      "    escalate: [{host: a.test, methods: [POST]}]\n"
                      "    commands: [{run: rm, escalate: true}]\n"),
        "p", "/p", NULL};
    const km_policy *policy = NULL;
    km_error err;
    if (km_failed(km_policy_parse(&file, &(km_policy_options){.learns = true}, &policy, &err)))
        fail_msg("%s", err.reason);
    return policy;
}

TEST(only_requests_that_no_rule_names_are_let_on) {
    static const struct {
        const char *method, *url, *code, *rule;
        km_conditions conditions;
    } cases[] = {
        {"GET", "https://a.test:8443/", "allowed", "--learn", 0},
        {"GET", "http://203.0.113.9/", "allowed", "--learn", 0},
        {"POST", "https://llm.test/V1/", "allowed", "--learn", KM_CONDITION_JSON},
        {"POST", "https://a.test/", "approval-needed", "escalate[0]", 0},
        {"GET", "https://a.test/Admin", "denied-by-rule", "deny[0]", 0},
        {"GET", "https://a.test/x/%2e%2e/admin", "request-not-allowed", "", 0},
        {"GET", "http://10.0.0.1/", "private-address", "", 0},
        {"GET", "http://169.254.169.254/", "metadata", "", 0},
    };
    KM_AUTO(km_policy_drop) const km_policy *policy = learning_policy();
    assert_false(policy->tasks[0].is_learning);
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        km_sample_request request;
        km_verdict verdict;
        km_error err;
        assert_false(km_failed(
            km_sample_parse(km_slice_of(cases[i].method), km_slice_of(cases[i].url), &request, &err)));
        km_decide_sample(policy, &policy->tasks[1], &request, &verdict);
        assert_string_equal(km_code_name(verdict.code), cases[i].code);
        assert_string_equal(verdict.rule, cases[i].rule);
        assert_int_equal(verdict.conditions, cases[i].conditions);
    }
}

TEST(a_command_is_still_escalated_or_refused_for_its_own_reasons) {
    KM_AUTO(km_policy_drop) const km_policy *policy = learning_policy();
    char name[] = "rm";
    km_strings words = {(char *[]){name, NULL}, 1};
    km_exec_facts facts = {.argv = words, .program = {.path = name}};
    km_verdict verdict;
    km_decide_command(&policy->tasks[1], &facts, &verdict);
    assert_string_equal(verdict.rule, "--learn");
    facts.program.names = words;
    km_decide_command(&policy->tasks[1], &facts, &verdict);
    assert_int_equal(verdict.decision, KM_ESCALATE);
    facts.refusal = name;
    km_decide_command(&policy->tasks[1], &facts, &verdict);
    assert_int_equal(verdict.decision, KM_DENY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_requests_that_no_rule_names_are_let_on),
        cmocka_unit_test(a_command_is_still_escalated_or_refused_for_its_own_reasons),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
