#include "tests/unit/rules/rig.h"

#define WITH_SECRETS(keys)                                                                                   \
    "{version: 1, secrets: {A: {hosts: a.test}, B: {hosts: b.test}}, tasks: {default: {" keys "}}}"
#define RELAY "{host: a.test, protocol: tls}"

static const km_task *tool_of(const km_policy *policy, const char *name) {
    const km_task *tool = NULL;
    km_error err;
    if (km_failed(km_policy_scope(policy, NULL, name, &tool, &err)))
        fail_msg("%s", err.reason);
    assert_string_equal(tool->name, "default");
    assert_string_equal(tool->tool, name);
    return tool;
}

/* `rule` is the one that decides, or "" for none. */
static void assert_decided(const km_task *task, const char *name, km_decision decision, const char *rule) {
    km_host host = rig_host(name);
    km_verdict verdict;
    km_decide_connection(task, &host, 443, &verdict);
    assert_int_equal(verdict.decision, decision);
    assert_string_equal(verdict.rule, rule);
}

TEST(allow_replaces_and_deny_adds) {
    POLICY *policy =
        rig_policy(TASK("allow: [a.test], deny: [x.a.test, x.b.test], tools: {same: {deny: y.a.test}, "
                        "none: {allow: []}, own: {allow: b.test, deny: [x.b.test]}}"));
    assert_decided(tool_of(policy, "same"), "a.test", KM_ALLOW, "allow[0]");
    assert_decided(tool_of(policy, "same"), "x.a.test", KM_DENY, "deny[0]");
    assert_decided(tool_of(policy, "same"), "y.a.test", KM_DENY, "tools.same.deny[0]");
    assert_decided(tool_of(policy, "none"), "a.test", KM_DENY, "");
    assert_decided(tool_of(policy, "own"), "a.test", KM_DENY, "");
    assert_decided(tool_of(policy, "own"), "b.test", KM_ALLOW, "tools.own.allow[0]");
    assert_decided(tool_of(policy, "own"), "x.b.test", KM_DENY, "deny[1]");
    assert_decided(rig_task(policy), "y.a.test", KM_ALLOW, "allow[0]");
    assert_decided(rig_task(policy), "b.test", KM_DENY, "");
}

TEST(a_tool_has_only_the_secrets_that_it_names) {
    POLICY *policy = rig_policy(WITH_SECRETS("secrets: A, tools: {none: , other: {secrets: B}}"));
    assert_int_equal(tool_of(policy, "none")->secret_count, 0);
    assert_int_equal(tool_of(policy, "other")->secret_count, 1);
    assert_string_equal(tool_of(policy, "other")->secrets[0]->name, "B");
}

TEST(commands_and_private_ranges_are_inherited_or_replaced) {
    POLICY *policy =
        rig_policy(TASK("commands: [sh, make], private: 10.0.0.0/8, "
                        "tools: {same: {}, own: {commands: git, private: []}, none: {commands: []}}"));
    rig_expect_strings(&tool_of(policy, "same")->commands.names, "sh make");
    rig_expect_strings(&tool_of(policy, "own")->commands.names, "git");
    assert_true(tool_of(policy, "none")->commands.is_gated &&
                tool_of(policy, "none")->command_rule_count == 0);
    assert_true(tool_of(policy, "same")->private_count == 1 && tool_of(policy, "own")->private_count == 0);
}

TEST(caps_and_signals_merge_key_by_key) {
    POLICY *policy = rig_policy(
        TASK("caps: {wall: 1s, memory: 1G, best_effort: true}, isolation: gvisor, "
             "monitor: {memory: {over: 1G, action: kill}, upload: {over: 1M}}, "
             "tools: {t: {caps: {wall: 2s}, monitor: {memory: {over: 2G}, upload: {action: freeze}}}}"));
    const km_task *tool = tool_of(policy, "t");
    assert_true(tool->caps.values[KM_CAP_WALL] == 2000 && tool->caps.values[KM_CAP_MEMORY] == 1 << 30);
    assert_true(tool->caps.is_best_effort && tool->isolation == KM_ISOLATION_GVISOR);
    assert_true(tool->monitor[KM_SIGNAL_MEMORY].over == 2ULL << 30 &&
                tool->monitor[KM_SIGNAL_MEMORY].action == KM_ACTION_KILL);
    assert_true(tool->monitor[KM_SIGNAL_UPLOAD].over == 1 << 20 && tool->monitor[KM_SIGNAL_TRIPWIRE].is_set);
    assert_int_equal(rig_task(policy)->caps.values[KM_CAP_WALL], 1000);
}

TEST(files_merge_key_by_key_but_hide_adds) {
    POLICY *policy =
        rig_policy(TASK("files: {read: [., r], write: [w, out], hide: h, home: x}, tools: {"
                        "a: {files: {read: out, hide: i}}, b: {files: {write: ., hide: [], home: y}}}"));
    const km_files_scope *a = &tool_of(policy, "a")->files;
    const km_files_scope *b = &tool_of(policy, "b")->files;
    rig_expect_strings(&a->read, "out");
    rig_expect_strings(&a->write, "w");
    rig_expect_strings(&a->hide, "i h");
    rig_expect_strings(&b->read, "r");
    rig_expect_strings(&b->write, ".");
    rig_expect_strings(&b->hide, "h");
    assert_string_equal(a->home, "x");
    assert_string_equal(b->home, "y");
}

TEST(a_tools_own_value_of_a_variable_holds) {
    POLICY *policy = rig_policy(WITH_SECRETS("env: {pass: [P, Q], set: {S: task, A: dummy}}, tools: {"
                                             "a: {secrets: A, env: {set: {P: tool}}}, b: {env: {pass: S}}}"));
    const km_task *a = tool_of(policy, "a");
    const km_task *b = tool_of(policy, "b");
    assert_true(a->env_pass_count == 1 && a->env_set_count == 2);
    assert_string_equal(a->env_pass[0], "Q");
    assert_string_equal(a->env_set[0].value, "tool");
    assert_string_equal(a->env_set[1].name, "S");
    assert_true(b->env_pass_count == 1 && b->env_set_count == 1);
    assert_string_equal(b->env_pass[0], "S");
    assert_string_equal(b->env_set[0].name, "A");
}

TEST(options_add_to_the_chosen_tool_alone) {
    const km_policy_options options = {.tool = "a", .allow = WORDS("b.test"), .read = WORDS("o")};
    POLICY *policy = rig_policy_with(TASK("allow: a.test, files: {read: r}, tools: {a: , b: }"), &options);
    assert_decided(tool_of(policy, "a"), "a.test", KM_ALLOW, "allow[0]");
    assert_decided(tool_of(policy, "a"), "b.test", KM_ALLOW, "--allow");
    assert_decided(tool_of(policy, "b"), "b.test", KM_DENY, "");
    assert_decided(rig_task(policy), "b.test", KM_DENY, "");
    rig_expect_strings(&tool_of(policy, "a")->files.read, "r o");
    rig_expect_strings(&tool_of(policy, "b")->files.read, "r");
}

TEST(a_missing_or_unknown_tool_has_no_scope) {
    static const char *const cases[][3] = {
        {TASK("tools: {a: , b: }"), NULL, "task default needs --tool NAME; its tools are a, b"},
        {TASK("tools: {a: , b: }"), "c", "there is no tool 'c': task default has a, b"},
        {TASK("tools: {}"), NULL, "has none"},
        {TASK("tools: "), NULL, "has none"},
        {TASK(""), "a", "task default has no tools"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        POLICY *policy = rig_policy(cases[i][0]);
        const km_task *task = NULL;
        km_error err;
        assert_int_equal(km_policy_scope(policy, NULL, cases[i][1], &task, &err).code, KM_E_NO_SCOPE);
        assert_non_null(strstr(err.reason, cases[i][2]));
    }
}

TEST(a_tool_is_checked_with_what_it_inherits) {
    static const char *const cases[][2] = {
        {WITH_SECRETS("allow: " RELAY ", tools: {t: {secrets: A}}"), "overlaps a host of the secret A"},
        {TASK("allow: " RELAY ", tools: {t: {deny: {host: a.test, paths: /x}}}"), "overlaps tools.t.deny[0]"},
        {TASK("deny: {host: a.test, paths: /x}, tools: {t: {allow: " RELAY "}}"), "overlaps deny[0]"},
        {TASK("deny: {id: x, host: a.test}, tools: {t: {commands: {id: x, run: sh}}}"),
         "two rules with the id"},
        {WITH_SECRETS("tools: {t: {env: {pass: A}}}"), "belongs to the secret A"},
        {TASK("tools: {t: {tools: {}}}"), "a tool can't have 'tools'"},
        {TASK("tools: {'a b': }"), "a tool's name"},
        {TASK("tools: [a, b]"), "takes a map"},
        {TASK("tools: {t: {alow: }}"), "in a tool; did you mean 'allow'?"},
    };
    REFUSED(cases);
    POLICY *policy =
        rig_policy(WITH_SECRETS("allow: {id: x, host: a.test}, secrets: A, "
                                "tools: {t: {allow: {id: x, host: a.test, protocol: tls}}, u: }"));
    assert_true(tool_of(policy, "t")->relays_tls && !tool_of(policy, "u")->relays_tls);
}

static void write_many_tools(const char *list_start, const char *list_end, km_buffer *text) {
    km_buffer_format(text, "{version: 1, tasks: {default: {%s", list_start);
    for (int i = 0; i < 1000; i++)
        km_buffer_format(text, "h%d.test, ", i);
    km_buffer_format(text, "%s, tools: {", list_end);
    for (int i = 0; i < 300; i++)
        km_buffer_format(text, "t%d: {}, ", i);
    km_buffer_add_text(text, "}}}}");
}

TEST(rules_are_shared_and_copies_are_limited) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    write_many_tools("allow: [", "]", &text);
    POLICY *policy = rig_policy(km_buffer_text(&text));
    assert_decided(tool_of(policy, "t299"), "h999.test", KM_ALLOW, "allow[999]");
    km_buffer_clear(&text);
    write_many_tools("files: {hide: [", "]}", &text);
    rig_refused(km_buffer_slice(&text), "the tools inherit over the limit");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allow_replaces_and_deny_adds),
        cmocka_unit_test(a_tool_has_only_the_secrets_that_it_names),
        cmocka_unit_test(commands_and_private_ranges_are_inherited_or_replaced),
        cmocka_unit_test(caps_and_signals_merge_key_by_key),
        cmocka_unit_test(files_merge_key_by_key_but_hide_adds),
        cmocka_unit_test(a_tools_own_value_of_a_variable_holds),
        cmocka_unit_test(options_add_to_the_chosen_tool_alone),
        cmocka_unit_test(a_missing_or_unknown_tool_has_no_scope),
        cmocka_unit_test(a_tool_is_checked_with_what_it_inherits),
        cmocka_unit_test(rules_are_shared_and_copies_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
