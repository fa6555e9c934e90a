#include "base/memory.h"
#include "rules/dossier.h"
#include "tests/unit/rules/rig.h"
#include "tests/unit/rules/shelf.h"

#define MAIN "version: 1\ninclude: 't/*'\n"

static void refused(const char *text, km_strings included, const char *start) {
    POLICY *policy = NULL;
    km_error err = {0};
    assert_int_equal(rig_parse(text, WITH(included), &policy, &err).code, KM_E_POLICY);
    if (!km_slice_starts(km_slice_of(err.reason), km_slice_of(start)))
        fail_msg("\"%s\", not \"%s\"", err.reason, start);
}

TEST(files_add_secrets_tasks_and_tests_in_any_order) {
    POLICY *policy = rig_policy_with(
        "{version: 1, include: ['t/*', 't/*'], tasks: {default: {extends: late, secrets: K}}}",
        WITH(WORDS("# nobody yet\n", "tests: {request: 'GET https://a.test/', expect: escalate, task: late}",
                   "{version: 1, secrets: {K: {hosts: a.test, from: 'file:key'}}, tasks: {late: {escalate: "
                   "a.test}}}")));
    EXPECT(policy, {"GET https://a.test/", "approval-needed late.escalate[0]"});
    assert_string_equal(rig_task(policy)->secrets[0]->from.path, "/etc/keymoat/t/key");
    assert_true(policy->test_count == 1 && policy->tests[0].expected == KM_ESCALATE);
    assert_string_equal(policy->tests[0].path, "/etc/keymoat/t/1");
    rig_expect_strings(&policy->files, "/etc/keymoat/t /etc/keymoat/t/0 /etc/keymoat/t/1 /etc/keymoat/t/2");
}

TEST(an_error_names_the_file_that_has_it) {
    refused(MAIN, WORDS("", "tasks:\n  a: {alow: x}"), "t/1:2:7: unknown key 'alow'");
    refused(MAIN, WORDS("tasks: [\n"), "t/0:2:1: not valid YAML");
    refused(MAIN, WORDS("\n\xff"), "t/0:2:1: ");
    refused(MAIN, WORDS("- a"), "t/0:1:1: an included file must be a map");
    refused(MAIN, WORDS("version: 2"), "t/0:1:10: this keymoat reads only");
    refused(MAIN, WORDS("include: x"), "t/0:1:1: only the main policy may have 'include'");
    refused(MAIN, WORDS("tasks: {}\nadmins: me"), "t/0:2:1: only the main policy may have 'admins'");
    refused(MAIN "dns: x", WORDS(""), "p.yaml:3:6: ");
    refused(MAIN "tasks: {a: {extends: b}}", WORDS("tasks: {b: {allow: 'x y'}}"), "t/0:1:20: ");
    refused(MAIN "tasks: {a: {}}", WORDS("tasks: {a: {}}"),
            "t/0:1:9: the task a is already defined at p.yaml:3:9");
    refused(MAIN, WORDS("secrets: {K: {hosts: a.test}}", "\nsecrets: {K: {hosts: b.test}}"),
            "t/1:2:11: the secret K is already defined at t/0:1:11");
    refused("{version: 1, include: 't/**/x'}", WORDS(""), "p.yaml:1:23: 'include' takes paths");
    refused("{version: 1, include: '*.{yml,yaml}'}", WORDS(""), "p.yaml:1:23: 'include' takes paths");
}

TEST(one_tenants_file_cannot_name_anothers_secret) {
    const char *tenant = "{secrets: {K: {hosts: a.test}}, tasks: {a: {secrets: K}}}";
    refused(MAIN, WORDS(tenant, "tasks: {b: {secrets: K}}"),
            "t/1:1:22: the secret K belongs to the tasks of t/0");
    refused(MAIN, WORDS(tenant, "tasks: {b: {tools: {t: {secrets: K}}}}"), "t/1:1:34: the secret K belongs");
    refused(MAIN, WORDS(tenant, "tasks: {b: {extends: a}}"),
            "t/0:1:54: the secret K belongs to the tasks of t/0, so task b in t/1");
    POLICY *policy = rig_policy_with(
        MAIN "secrets: {M: {hosts: a.test}}",
        WITH(WORDS("{secrets: {S: {hosts: a.test}}, tasks: {base: {template: true, secrets: S}}}",
                   "tasks: {default: {extends: base, secrets: M}}")));
    assert_int_equal(rig_task(policy)->secret_count, 2);
}

static size_t count_secrets(const char *text, km_strings included) {
    POLICY *policy = rig_policy_with(text, WITH(included));
    return rig_task(policy)->secret_count;
}

TEST(a_tenants_preset_brings_no_key_that_the_tenant_was_not_given) {
#define OWN "secrets: {K: {hosts: api.anthropic.com, as: ANTHROPIC_API_KEY}}\n"
#define BASE "tasks: {base: {template: true, use: claude-code}}"
#define NAMESAKE "secrets: {GH_TOKEN: {hosts: github.com}}\n"
    refused(MAIN, WORDS("tasks: {a: {use: anthropic}}"), "t/0:1:18: preset anthropic: an included file's");
    refused(MAIN "tasks: {m: {use: codex}}", WORDS("tasks: {a: {tools: {t: {use: codex}}}}"),
            "t/0:1:30: preset codex: an included file's");
    refused(MAIN, WORDS("tasks: {a: {use: github, secrets: GH_TOKEN}}"), "t/0:1:35: there is no secret");
    refused(MAIN "tasks: {m: {use: github}}", WORDS(NAMESAKE "tasks: {a: {}}"),
            "p.yaml:3:18: preset github: t/0 defines GH_TOKEN for its own tasks");
    assert_int_equal(
        count_secrets(MAIN "tasks: {m: {use: github}}", WORDS("tasks: {default: {use: github}}")), 0);
    assert_int_equal(count_secrets(MAIN, WORDS(NAMESAKE "tasks: {a: {}}", "tasks: {default: {use: github}}")),
                     0);
    assert_int_equal(count_secrets(MAIN, WORDS(NAMESAKE "tasks: {default: {use: github}}")), 1);
    assert_int_equal(count_secrets(MAIN NAMESAKE, WORDS("tasks: {default: {use: github}}")), 1);
    assert_int_equal(count_secrets(MAIN, WORDS(OWN "tasks: {b: {template: true, use: claude-code},"
                                                   "default: {extends: b, secrets: K}}")),
                     1);
    assert_int_equal(count_secrets(MAIN BASE, WORDS("tasks: {default: {extends: base}}")), 3);
    assert_int_equal(count_secrets(MAIN, WORDS(BASE, "tasks: {default: {extends: base}}")), 3);
}

TEST(the_hash_and_the_limit_cover_all_files) {
    POLICY *first = rig_policy_with(MAIN, WITH(WORDS("#a", "#b")));
    POLICY *same = rig_policy_with(MAIN, WITH(WORDS("#a", "#b")));
    POLICY *shifted = rig_policy_with(MAIN, WITH(WORDS("#a#b", "")));
    assert_string_equal(first->hash, same->hash);
    assert_string_not_equal(first->hash, shifted->hash);
    KM_AUTO(km_free_drop) char *large = km_format("#%*s", 3 << 20, "");
    refused(MAIN, WORDS(large, large, large),
            "t/2:1:1: with this file, the policy is over the limit of 8 MiB");
}

TEST(a_dossier_gives_the_same_policy_and_a_damaged_one_none) {
    km_policy_file file = {KM_SLICE(MAIN), "p.yaml", "/etc/p.yaml", "/home/server"};
    km_policy_options *options =
        WITH(WORDS("secrets: {K: {hosts: a.test, from: 'file:~/key'}}\n"
                   "tasks: {default: {files: {hide: [~, ~/.ssh]}, commands: ~/bin/x}}"));
    options->keeps_home = true;
    options->allow = WORDS("b.test");
    KM_AUTO(km_buffer_drop) km_buffer dossier = {0};
    POLICY *original = NULL;
    POLICY *copy = NULL;
    km_error err;
    assert_false(km_failed(km_policy_parse_into_dossier(&file, options, &dossier, &original, &err)));
    assert_false(km_failed(km_policy_parse_dossier(km_buffer_slice(&dossier), &copy, &err)));
    assert_string_equal(copy->hash, original->hash);
    EXPECT(copy, {"GET https://b.test/", "allowed --allow"});
    assert_string_equal(copy->secrets[0].from.path, "/home/server/key");
    rig_expect_strings(&rig_task(copy)->files.hide, "~ ~/.ssh");
    rig_expect_strings(&rig_task(copy)->commands.names, "~/bin/x");
    rig_expect_strings(&copy->files, "/etc/t /etc/t/0");

    size_t whole = km_buffer_len(&dossier);
    km_buffer_add_byte(&dossier, 0);
    for (size_t len = 0; len <= whole + 1; len++) {
        POLICY *cut = NULL;
        km_status status = km_policy_parse_dossier(km_slice_take(km_buffer_slice(&dossier), len), &cut, &err);
        assert_true(km_failed(status) == (len != whole) && (cut == NULL) == (len != whole));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_add_secrets_tasks_and_tests_in_any_order),
        cmocka_unit_test(an_error_names_the_file_that_has_it),
        cmocka_unit_test(one_tenants_file_cannot_name_anothers_secret),
        cmocka_unit_test(a_tenants_preset_brings_no_key_that_the_tenant_was_not_given),
        cmocka_unit_test(the_hash_and_the_limit_cover_all_files),
        cmocka_unit_test(a_dossier_gives_the_same_policy_and_a_damaged_one_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
