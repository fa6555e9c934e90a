#include "rules/dossier.h"
#include "tests/unit/rules/rig.h"

#define MESSAGES "POST https://api.anthropic.com/v1/messages"
#define ISSUES "GET https://api.github.com/issues"
#define OWN_KEY "{from: 'file:key', hosts: [api.anthropic.com]"

static const km_task *scope(const km_policy *policy, const char *task, const char *tool) {
    const km_task *found = NULL;
    km_error err;
    assert_false(km_failed(km_policy_scope(policy, task, tool, &found, &err)));
    return found;
}

static void expect_secrets(const km_task *task, const char *names) {
    KM_AUTO(km_strings_drop) km_strings list = {0};
    for (size_t i = 0; i < task->secret_count; i++)
        km_strings_add(&list, km_slice_of(task->secrets[i]->name));
    rig_expect_strings(&list, names);
}

static const char *value_of(const km_task *task, const char *name) {
    for (size_t i = 0; i < task->env_set_count; i++)
        if (strcmp(task->env_set[i].name, name) == 0)
            return task->env_set[i].value;
    return "(unset)";
}

TEST(a_preset_adds_rules_that_name_it_and_yield_to_the_tasks) {
    POLICY *policy = rig_policy_with(
        TASK("use: [anthropic, anthropic], deny: {host: api.github.com, paths: /user}, allow: a.test"),
        &(km_policy_options){.use = WORDS("github", "Anthropic")});
    EXPECT(policy, {MESSAGES, "allowed preset.anthropic.allow[0]"},
           {ISSUES, "allowed preset.github.allow[0]"},
           {"GET https://api.github.com/user", "denied-by-rule deny[0]"},
           {"GET http://api.github.com/issues", "port-not-allowed"},
           {"GET https://a.test/", "allowed allow[0]"});
    rig_expect_strings(&rig_task(policy)->presets, "anthropic github");
    expect_secrets(rig_task(policy), "ANTHROPIC_API_KEY GITHUB_TOKEN GH_TOKEN");
    assert_int_equal(policy->test_count, 0);
}

TEST(what_the_user_says_of_variables_and_the_home_holds) {
    POLICY *policy = rig_policy_with(TASK("use: [huggingface, codex], env: {set: {HF_HUB_DISABLE_XET: '0'}},"
                                          "files: {home: mine, seed: {.codex/config.toml: own}}"),
                                     &(km_policy_options){.env = WORDS("HF_HUB_DISABLE_TELEMETRY")});
    const km_task *task = rig_task(policy);
    assert_string_equal(value_of(task, "HF_HUB_DISABLE_XET"), "0");
    assert_string_equal(value_of(task, "HF_HUB_DISABLE_TELEMETRY"), "(unset)");
    assert_string_equal(task->files.home, "mine");
    rig_expect_strings(&task->files.seed, ".codex/config.toml own");
    POLICY *both = rig_policy(TASK("use: [codex, claude-code]"));
    assert_string_equal(rig_task(both)->files.home, "~:codex");
    assert_int_equal(rig_task(both)->files.seed.count, 4);
}

TEST(use_is_inherited_and_a_tool_has_only_the_secrets_that_it_asks_for) {
    POLICY *policy = rig_policy("{version: 1, tasks: {base: {template: true, use: anthropic},"
                                "t: {extends: base, secrets: ANTHROPIC_API_KEY, tools: {plain: {},"
                                "named: {secrets: ANTHROPIC_API_KEY}, own: {use: github, allow: []}}}}}");
    EXPECT_IN(policy, scope(policy, "t", "plain"), {MESSAGES, "allowed preset.anthropic.allow[0]"},
              {ISSUES, "host-not-allowed"});
    EXPECT_IN(policy, scope(policy, "t", "own"), {MESSAGES, "host-not-allowed"},
              {ISSUES, "allowed preset.github.allow[0]"});
    expect_secrets(scope(policy, "t", "plain"), "");
    expect_secrets(scope(policy, "t", "named"), "ANTHROPIC_API_KEY");
    expect_secrets(scope(policy, "t", "own"), "GITHUB_TOKEN GH_TOKEN");
}

TEST(the_users_secret_takes_the_place_of_a_presets_key_and_login) {
    POLICY *named = rig_policy("{version: 1, secrets: {ANTHROPIC_API_KEY: " OWN_KEY "}},"
                               "tasks: {default: {use: claude-code}}}");
    expect_secrets(rig_task(named), "ANTHROPIC_API_KEY");
    assert_int_equal(rig_task(named)->secrets[0]->from.kind, KM_SOURCE_FILE);
    assert_int_equal(rig_task(named)->key_need_count, 0);
    POLICY *tenant = rig_policy("{version: 1, secrets: {ACME: " OWN_KEY ", as: ANTHROPIC_API_KEY}},"
                                "tasks: {default: {use: claude-code, secrets: ACME}}}");
    expect_secrets(rig_task(tenant), "ACME");
    assert_int_equal(tenant->secret_count, 1);
}

TEST(a_host_that_the_users_secret_lacks_keeps_its_guard) {
    POLICY *policy = rig_policy("{version: 1, secrets: {CODEX_LOGIN: {hosts: [chatgpt.com]}},"
                                "tasks: {default: {use: codex}}}");
    expect_secrets(rig_task(policy), "CODEX_API_KEY CODEX_SAVED_KEY CODEX_LOGIN");
}

TEST(presets_share_a_secret_but_not_their_needs_in_either_order) {
    static const char *const texts[] = {"{version: 1, tasks: {a: {use: anthropic}, c: {use: claude-code}}}",
                                        "{version: 1, tasks: {c: {use: claude-code}, a: {use: anthropic}}}"};
    for (size_t i = 0; i < KM_COUNT(texts); i++) {
        POLICY *policy = rig_policy(texts[i]);
        assert_int_equal(policy->secret_count, 3);
        assert_true(policy->secrets[0].is_optional);
        assert_int_equal(scope(policy, "a", NULL)->key_needs[0].secret_count, 1);
        assert_int_equal(scope(policy, "c", NULL)->key_needs[0].secret_count, 3);
    }
}

TEST(the_registry_is_in_the_hash_and_the_dossier) {
    km_policy_options options = {.use = WORDS("npm")};
    POLICY *unasked = rig_policy_with(NULL, &options);
    assert_true(unasked->asks[KM_CLIENT_NPM] && !unasked->asks[KM_CLIENT_PIP]);
    options.registries[KM_CLIENT_NPM] = "https://r.example.test/";
    KM_AUTO(km_buffer_drop) km_buffer dossier = {0};
    POLICY *asked = NULL;
    POLICY *copy = NULL;
    km_error err;
    assert_false(km_failed(km_policy_parse_into_dossier(NULL, &options, &dossier, &asked, &err)));
    assert_false(km_failed(km_policy_parse_dossier(km_buffer_slice(&dossier), &copy, &err)));
    assert_string_not_equal(asked->hash, unasked->hash);
    assert_string_equal(asked->hash, copy->hash);
    EXPECT(copy, {"GET https://r.example.test/left-pad", "allowed preset.npm.allow[0]"});
    EXPECT(unasked, {"GET https://r.example.test/left-pad", "host-not-allowed"});
}

TEST(errors_point_at_the_users_line_and_name_the_preset) {
    static const char *const cases[][2] = {
        {TASK("use: claude_code"), "did you mean 'claude-code'?"},
        {TASK("use: {a: b}"), "'use' takes text"},
        {TASK("use: github, env: {pass: GH_TOKEN}"), "1:37: preset github: GH_TOKEN holds its key"},
        {TASK("use: github, env: {set: {GH_TOKEN: x}}"),
         "preset github: the variable GH_TOKEN can't have two"},
        {"{version: 1, tasks: {a: {env: {pass: GH_TOKEN}}, b: {use: github}}}", "would hand that over"},
        {"{version: 1, tasks: {b: {use: github}, a: {env: {pass: GH_TOKEN}}}}", "could hand over a real key"},
        {"{version: 1, tasks: {b: {use: github}, a: {secrets: GH_TOKEN}}}", "there is no secret GH_TOKEN"},
        {"{version: 1, secrets: {K: {from: 'env:OPENAI_API_KEY', hosts: a.test}}, tasks: {a: {use: openai}}}",
         "OPENAI_API_KEY holds the key of the policy's secret K"},
        {"{version: 1, secrets: {OPENAI_API_KEY: {hosts: a.test}}, tasks: {a: {use: openai}}}",
         "api.openai.com is not among its hosts"},
        {TASK("use: openai, allow: {host: api.openai.com, protocol: tls}"), "overlaps"},
        {TASK("files: {home: {per_project: ..}}"), "can't start with a dot"},
        {TASK("files: {home: {per_project: a/b}}"), "the name under 'per_project'"},
        {TASK("files: {home: '~:a'}"), "only ~/ stands for a home"},
        {TASK("files: {seed: {a/../../b: x}}"), "with no ~ or .."},
        {TASK("files: {seed: {/etc/a: x}}"), "with no ~ or .."},
        {TASK("files: {seed: {a: {b: c}}}"), "takes its text"},
    };
    REFUSED(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_preset_adds_rules_that_name_it_and_yield_to_the_tasks),
        cmocka_unit_test(what_the_user_says_of_variables_and_the_home_holds),
        cmocka_unit_test(use_is_inherited_and_a_tool_has_only_the_secrets_that_it_asks_for),
        cmocka_unit_test(the_users_secret_takes_the_place_of_a_presets_key_and_login),
        cmocka_unit_test(a_host_that_the_users_secret_lacks_keeps_its_guard),
        cmocka_unit_test(presets_share_a_secret_but_not_their_needs_in_either_order),
        cmocka_unit_test(the_registry_is_in_the_hash_and_the_dossier),
        cmocka_unit_test(errors_point_at_the_users_line_and_name_the_preset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
