#include "tests/unit/rules/rig.h"

#define TASKS(tasks) "{version: 1, secrets: {A: {hosts: a.test}, B: {hosts: b.test}}, tasks: {" tasks "}}"

TEST(lists_add_and_rules_are_named_by_the_task_that_has_them) {
    POLICY *policy = rig_policy(
        TASKS("default: {extends: team, allow: [c.test, no.test], secrets: [B, A], commands: [ls, sh], "
              "files: {hide: y}},"
              "team: {extends: root, allow: b.test, escalate: {host: c.test, methods: POST}},"
              "root: {allow: [z.test, a.test], deny: no.test, secrets: A, commands: sh, files: {hide: x}}"));
    EXPECT(policy, {"GET https://a.test/", "allowed root.allow[1]"},
           {"GET https://b.test/", "allowed team.allow[0]"}, {"GET https://c.test/", "allowed allow[0]"},
           {"POST https://c.test/", "approval-needed team.escalate[0]"},
           {"GET https://no.test/", "denied-by-rule root.deny[0]"});
    EXPECT_IN(policy, &policy->tasks[2], {"GET https://a.test/", "allowed allow[1]"},
              {"GET https://b.test/", "host-not-allowed"});
    assert_int_equal(rig_task(policy)->secret_count, 2);
    rig_expect_strings(&rig_task(policy)->commands.names, "sh ls");
    rig_expect_strings(&rig_task(policy)->files.hide, "x y");
}

TEST(maps_merge_and_single_values_override) {
    POLICY *policy = rig_policy(TASKS("base: {caps: {wall: 1s, requests: 5}, env: {set: {X: base, Y: base}}, "
                                      "otherwise: escalate, isolation: gvisor,"
                                      "       approval_timeout: 2s, monitor: {cpu: {over: 1, action: kill}}},"
                                      "default: {extends: base, caps: {wall: 9s}, env: {set: {Y: own}}, "
                                      "otherwise: deny, monitor: {cpu: {over: 2}}}"));
    const km_task *task = rig_task(policy);
    assert_true(task->caps.values[KM_CAP_WALL] == 9000 && task->caps.values[KM_CAP_REQUESTS] == 5);
    assert_int_equal(task->env_set_count, 2);
    assert_string_equal(task->env_set[0].value, "base");
    assert_string_equal(task->env_set[1].value, "own");
    assert_string_equal(policy->tasks[0].env_set[1].value, "base");
    assert_true(!task->escalates_otherwise && task->isolation == KM_ISOLATION_GVISOR &&
                task->approval_timeout_ms == 2000);
    assert_true(task->monitor[KM_SIGNAL_CPU].over == 2000 &&
                task->monitor[KM_SIGNAL_CPU].action == KM_ACTION_KILL);
}

TEST(tools_merge_by_name_and_follow_the_task_that_they_end_up_in) {
    POLICY *policy = rig_policy(TASKS(
        "base: {tools: {both: {allow: a.test}, old: {}}},"
        "default: {extends: base, allow: c.test, deny: no.a.test, tools: {new: {}, both: {allow: b.test}}}"));
    const km_task *task = rig_task(policy);
    assert_int_equal(task->tool_count, 3);
    assert_string_equal(task->tools[0].title, "task default (tool both)");
    EXPECT_IN(policy, &task->tools[0], {"GET https://a.test/", "allowed base.tools.both.allow[0]"},
              {"GET https://b.test/", "allowed tools.both.allow[0]"},
              {"GET https://c.test/", "host-not-allowed"},
              {"GET https://no.a.test/", "denied-by-rule deny[0]"});
    EXPECT_IN(policy, &task->tools[1], {"GET https://c.test/", "allowed allow[0]"});
}

TEST(users_are_never_inherited) {
    POLICY *policy =
        rig_policy(TASKS("base: {users: [ci]}, default: {extends: base}, own: {extends: base, users: bob}"));
    rig_expect_strings(&policy->tasks[0].users, "ci");
    rig_expect_strings(&policy->tasks[1].users, "");
    rig_expect_strings(&policy->tasks[2].users, "bob");
}

TEST(nothing_runs_under_a_template_even_with_options) {
    POLICY *policy =
        rig_policy_with(TASKS("default: {template: true, allow: a.test}, child: {extends: default}"),
                        &(km_policy_options){.allow = WORDS("b.test")});
    const km_task *task = NULL;
    km_error err;
    assert_int_equal(policy->task_count, 1);
    EXPECT_IN(policy, &policy->tasks[0], {"GET https://a.test/", "allowed default.allow[0]"});
    assert_true(km_failed(km_policy_task(policy, NULL, &task, &err)));
    assert_non_null(strstr(err.reason, "task default is a template"));
    POLICY *bare = rig_policy(TASKS("base: {template: true}"));
    assert_true(km_failed(km_policy_task(bare, NULL, &task, &err)));
    assert_non_null(strstr(err.reason, "the policy has only templates"));
}

TEST(a_bad_lineage_is_an_error) {
    static const char *const cases[][2] = {
        {TASK("extends: default"), "circle: default extends default"},
        {TASKS("a: {extends: b}, b: {extends: c}, c: {extends: b}"), "circle: b extends c extends b"},
        {TASK("extends: gone"), "1:41: there is no task 'gone' to extend"},
        {TASKS("a: {}, b: {}, c: {extends: [a, b]}"), "'extends' takes text here"},
        {TASKS("a: {}, b: {tools: {t: {extends: a}}}"), "only a task has 'extends'"},
        {TASKS("a: {template: true, users: ci}"), "a template can't have it"},
        {TASKS("a: {template: true, alow: a.test}"), "did you mean 'allow'?"},
        {TASKS("a: {allow: {id: x, host: a.test}}, b: {extends: a, deny: {id: x, host: b.test}}"),
         "task b has two rules"},
        {TASKS("a: {env: {pass: X}}, b: {extends: a, env: {set: {X: 1}}}"), "can't have two values"},
        {TASKS("a: {secrets: A}, b: {extends: a, allow: {host: a.test, protocol: tls}}"),
         "a host of the secret A"},
    };
    REFUSED(cases);
}

TEST(a_small_file_cannot_ask_for_endless_work) {
    KM_AUTO(km_buffer_drop) km_buffer deep = {0};
    km_buffer_add_text(&deep, "version: 1\ntasks:\n  t0: {}\n");
    for (int i = 1; i <= 17; i++)
        km_buffer_format(&deep, "  t%d: {extends: t%d}\n", i, i - 1);
    rig_refused(km_buffer_slice(&deep), "task t17 is over the limit of 16 levels");

    KM_AUTO(km_buffer_drop) km_buffer wide = {0};
    km_buffer_format(&wide, "version: 1\ntasks:\n  base: {env: {set: {X: '%*s'}}}\n", 1 << 20, "");
    for (int i = 0; i < 16; i++)
        km_buffer_format(&wide, "  t%d: {extends: base}\n", i);
    rig_refused(km_buffer_slice(&wide), "19:18: the tasks take over the limit of 16 MiB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_add_and_rules_are_named_by_the_task_that_has_them),
        cmocka_unit_test(maps_merge_and_single_values_override),
        cmocka_unit_test(tools_merge_by_name_and_follow_the_task_that_they_end_up_in),
        cmocka_unit_test(users_are_never_inherited),
        cmocka_unit_test(nothing_runs_under_a_template_even_with_options),
        cmocka_unit_test(a_bad_lineage_is_an_error),
        cmocka_unit_test(a_small_file_cannot_ask_for_endless_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
