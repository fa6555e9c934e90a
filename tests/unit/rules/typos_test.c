/* The name that was meant, wherever a policy or an option has a wrong one. */
#include "tests/unit/rules/rig.h"

static void a_typo_is_answered_with_what_was_meant(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {TASK("dney: a.test"), "did you mean 'deny'?"},
        {TASK("allowed_hosts: a.test"), "did you mean 'allow'?"},
        {TASK("approvalTimeout: 1m"), "did you mean 'approval_timeout'?"},
        {TASK("caps: {mem: 1G}"), "did you mean 'memory'?"},
        {TASK("allow: {host: a.test, methods: PSOT}"), "did you mean 'POST'?"},
        {TASK("allow: {host: a.test, protocol: https}"), "did you mean 'http'?"},
        {TASK("allow: {host: a.test, subdomains: flase}"), "did you mean 'false'?"},
        {TASK("otherwise: escelate"), "did you mean 'escalate'?"},
        {TASK("isolation: gviser"), "did you mean 'gvisor'?"},
        {TASK("monitor: {tripwire: {action: freez}}"), "is alert, freeze or kill, not 'freez'; did you mean"},
        {"{version: 1, tasks: {base: , b: {extends: bsae}}}", "did you mean 'base'?"},
        {"{version: 1, secrets: {GH_KEY: {hosts: a.test}}, tasks: {a: {secrets: gh_key}}}", "mean 'GH_KEY'?"},
        {"{version: 1, secrets: {K: {hosts: a.test, type: oauth}}}", "did you mean 'oauth2'?"},
        {"{version: 1, secrets: {K: {hosts: a.test, from: 'flie:hunter2'}}}", "did you mean 'file'?"},
        {"{version: 1, tests: {command: ls, expect: denied}}", "is allow, deny or escalate, not 'denied'"},
        {"{version: 1, tests: {command: ls, expect: allowed}}", "did you mean 'allow'?"},
        {"{version: 1, tests: {command: ls, expect: deny, task: defualt}}", "did you mean 'default'?"},
        {"{version: 1, tasks: {default: {tools: {build: }}}, tests: {command: ls, expect: deny, tool: "
         "biuld}}",
         "did you mean 'build'?"},
    };
    REFUSED(cases);
}

static void a_key_at_the_wrong_level_is_told_its_place(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{version: 1, commands: [ls]}", "'commands' in the policy; it belongs in a task"},
        {TASK("methods: [GET]"), "'methods' in a task; it belongs in a rule"},
        {TASK("memory: 1G"), "it belongs under a task's 'caps' or under a task's 'monitor'"},
        {TASK("tests: []"), "it belongs at the top"},
        {TASK("allow: {hosts: a.test}"), "it belongs in a secret or under 'upstream'; did you mean 'host'?"},
        {TASK("caps: {wall:10m}"), "a key's colon needs a space after it"},
        {"version: 1\ntasks:\n  allow: [a.test]", ":3:3: 'allow' stands where the name of a task belongs"},
    };
    REFUSED(cases);
}

static void a_chosen_tool_is_guessed_too(void **state) {
    (void)state;
    POLICY *policy = rig_policy(TASK("tools: {build: , run_tests: }"));
    const km_task *task = NULL;
    km_error err;
    assert_true(km_failed(km_policy_scope(policy, NULL, "run-tests", &task, &err)));
    assert_non_null(strstr(err.reason, "did you mean 'run_tests'?"));
    assert_true(km_failed(km_policy_scope(policy, NULL, "deploy", &task, &err)));
    assert_null(strstr(err.reason, "did you mean"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_typo_is_answered_with_what_was_meant),
        cmocka_unit_test(a_key_at_the_wrong_level_is_told_its_place),
        cmocka_unit_test(a_chosen_tool_is_guessed_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
