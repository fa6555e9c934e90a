#include "tests/unit/rules/rig.h"

#define FILE_WITH_SECRET                                                                                     \
    "{version: 1, secrets: {A: {from: 'env:B', hosts: [a.test, '*.b.test', 'c.test:81']}}, "                 \
    "tasks: {default: {allow: f.test, deny: x.b.test, env: {pass: P, set: {S: x}}}, other: {}}}"

/* `words` are options and their values, as on a command line. */
static km_status parse(const char *text, const char *task, const char *words, const km_policy **out,
                       km_error *err) {
    km_policy_options options = {.task = task};
    km_strings *lists[] = {&options.allow, &options.secrets, &options.private_ranges, &options.env};
    static const char *const names[] = {"--allow", "--secret", "--private", "--env"};
    for (km_slice rest = km_slice_of(words); rest.len > 0;) {
        km_slice name = km_slice_word(&rest);
        for (size_t i = 0; i < KM_COUNT(lists); i++)
            if (km_slice_eq(name, km_slice_of(names[i])))
                km_strings_add(lists[i], km_slice_word(&rest));
    }
    km_status status = rig_parse(text, &options, out, err);
    for (size_t i = 0; i < KM_COUNT(lists); i++)
        km_strings_drop(lists[i]);
    return status;
}

static const km_policy *policy_of(const char *text, const char *task, const char *words) {
    const km_policy *policy = NULL;
    km_error err;
    if (km_failed(parse(text, task, words, &policy, &err)))
        fail_msg("%s", err.reason);
    return policy;
}

TEST(options_stand_in_for_a_file) {
    POLICY *policy = policy_of(NULL, NULL,
                               "--allow a.test --allow 10.0.0.1:81 --private 10.0.0.0/8 --secret K@b.test "
                               "--secret K@c.test:8443 --env E --env E");
    EXPECT(policy, {"GET https://x.a.test/", "allowed --allow"},
           {"GET http://10.0.0.1:81/", "allowed --allow"}, {"GET https://b.test/", "allowed --secret"},
           {"GET https://x.b.test/", "host-not-allowed"}, {"GET https://c.test:8443/", "allowed --secret"},
           {"GET https://c.test/", "port-not-allowed"});
    const km_task *task = rig_task(policy);
    assert_true(policy->path == NULL && task->secret_count == 1 && task->env_pass_count == 1);
    assert_string_equal(task->secrets[0]->from.items.items[0], "K");
    assert_int_equal(rig_decide_secret(task->secrets[0], "GET https://b.test/").decision, KM_ALLOW);
    assert_int_equal(rig_decide_secret(task->secrets[0], "GET https://c.test:8443/").decision, KM_ALLOW);
    assert_int_equal(rig_decide_secret(task->secrets[0], "GET https://a.test/").code, KM_E_SECRET_WRONG_HOST);
}

TEST(options_add_to_one_task_and_lift_no_deny) {
    POLICY *policy = policy_of(FILE_WITH_SECRET, NULL, "--allow b.test");
    POLICY *elsewhere = policy_of(FILE_WITH_SECRET, "other", "--allow b.test");
    EXPECT(policy, {"GET https://f.test/", "allowed allow[0]"}, {"GET https://b.test/", "allowed --allow"},
           {"GET https://x.b.test/", "denied-by-rule deny[0]"});
    EXPECT(elsewhere, {"GET https://b.test/", "host-not-allowed"});
    assert_string_not_equal(policy->hash, elsewhere->hash);
}

TEST(options_create_only_the_default_task) {
    POLICY *created = policy_of("version: 1", NULL, "--allow a.test");
    POLICY *unknown = policy_of(NULL, "ci", "--allow a.test");
    EXPECT(created, {"GET https://a.test/", "allowed --allow"});
    const km_task *task = NULL;
    km_error err;
    assert_true(km_failed(km_policy_task(unknown, "ci", &task, &err)));
}

TEST(a_secret_of_the_policy_can_be_picked_for_its_own_hosts) {
    POLICY *policy =
        policy_of(FILE_WITH_SECRET, NULL, "--secret A@a.test:82 --secret A@*.y.b.test --secret A@c.test:81");
    const km_task *task = rig_task(policy);
    assert_true(task->secret_count == 1 && task->secrets[0]->host_count == 3);
    assert_string_equal(task->secrets[0]->from.items.items[0], "B");
    EXPECT(policy, {"GET https://a.test:82/", "allowed --secret"},
           {"GET https://z.y.b.test/", "allowed --secret"});
}

TEST(a_wrong_option_is_named_and_a_key_in_it_is_not_repeated) {
    static const char *const cases[][2] = {
        {"--allow https://u:hunter2@a.test", "--allow: expected a host"},
        {"--allow github.io", "--allow: github.io is a public suffix"},
        {"--allow 169.254.169.254", "--allow: 169.254.169.254 is a cloud metadata"},
        {"--secret hunter2", "--secret: expected NAME@HOST"},
        {"--secret sk-hunter2@a.test", "--secret: expected a variable's name"},
        {"--secret @a.test", "--secret: expected a variable's name"},
        {"--secret K@*", "--secret: a key can't go to every host"},
        {"--secret A@evil.test", "--secret: the policy defines A"},
        {"--secret A@*.a.test", "--secret: the policy defines A"},
        {"--secret A@b.test", "--secret: the policy defines A"},
        {"--secret A@c.test", "--secret: the policy defines A"},
        {"--secret A@*", "--secret: the policy defines A"},
        {"--secret B@evil.test", "--secret: B holds the key of the policy's secret A"},
        {"--secret P@a.test", "--secret: the variable P can't have two values"},
        {"--secret S@a.test", "--secret: the variable S can't have two values"},
        {"--private 10/8", "--private: '10/8' is not"},
        {"--env E=hunter2", "--env: expected a variable's name"},
        {"--env B", "--env: B belongs to the secret A"},
        {"--env K --secret K@a.test", "--env: K belongs to the secret K"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        POLICY *policy = NULL;
        km_error err = {0};
        if (parse(FILE_WITH_SECRET, NULL, cases[i][0], &policy, &err).code != KM_E_USAGE ||
            strstr(err.reason, cases[i][1]) != err.reason || strstr(err.reason, "hunter2") != NULL)
            fail_msg("%s: %s", cases[i][0], err.reason);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_stand_in_for_a_file),
        cmocka_unit_test(options_add_to_one_task_and_lift_no_deny),
        cmocka_unit_test(options_create_only_the_default_task),
        cmocka_unit_test(a_secret_of_the_policy_can_be_picked_for_its_own_hosts),
        cmocka_unit_test(a_wrong_option_is_named_and_a_key_in_it_is_not_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
