#include "tests/unit/rules/rig.h"

TEST(accounts_and_token_ids_are_kept_as_text) {
    POLICY *policy = rig_policy(
        "{version: 1, admins: [alice, 0, j.doe@corp], tasks: {default: {users: [ci, 1001], tools: {t: {}}}},"
        " revoked: [5F2C9A1E7B3D4C60, 0000000000000017, 1234567890123e45]}");
    rig_expect_strings(&policy->admins, "alice 0 j.doe@corp");
    rig_expect_strings(&rig_task(policy)->users, "ci 1001");
    rig_expect_strings(&rig_task(policy)->tools[0].users, "ci 1001");
    rig_expect_strings(&policy->revoked, "5f2c9a1e7b3d4c60 0000000000000017 1234567890123e45");
}

TEST(notify_is_https_unless_plain_http_is_clearly_meant) {
    POLICY *policy = rig_policy("{version: 1, notify: 'https://hooks.test/a/b?c=d'}");
    assert_true(policy->notify->is_tls && policy->notify->port == 443);
    assert_string_equal(policy->notify->target, "/a/b?c=d");
    static const char *const plain[] = {
        "{version: 1, notify: 'http://127.0.0.1:9000'}",
        "{version: 1, notify: 'http://localhost:9000'}",
        "{version: 1, notify: 'http://hooks.test:9000', upstream: {hosts: {hooks.test: 10.0.0.1}}}",
        "{version: 1, notify: {url: 'http://hooks.test:9000', plaintext: true}}",
    };
    for (size_t i = 0; i < KM_COUNT(plain); i++) {
        POLICY *each = rig_policy(plain[i]);
        assert_true(!each->notify->is_tls && each->notify->port == 9000);
        assert_string_equal(each->notify->target, "/");
    }
}

TEST(mistakes_are_named_without_quoting_a_secret) {
    static const char *const cases[][2] = {
        {TASK("users: []"), "'users' is empty"},
        {TASK("users: '*'"), "no groups or patterns"},
        {TASK("users: '@staff'"), "no groups or patterns"},
        {TASK("users: 'alice bob'"), "'alice bob' is neither"},
        {TASK("users: 4294967295"), "is neither"},
        {TASK("users: 010"), "is neither"},
        {TASK("users: -1"), "is neither"},
        {TASK("tools: {t: {users: ci}}"), "a tool can't have 'users'"},
        {"{version: 1, admins: []}", "'admins' is empty"},
        {"{version: 1, revoked: 5f2c9a1e7b3d4c6}", "16 hex digits"},
        {"{version: 1, revoked: 5f2c9a1e7hunter2}", "16 hex digits"},
        {"{version: 1, notify: 'http://hooks.test/hunter2'}", "must be https"},
        {"{version: 1, notify: {url: 'http://hooks.test/hunter2', plaintext: false}}", "must be https"},
        {"{version: 1, notify: 'hooks.test/hunter2'}", "'notify' is https://"},
        {"{version: 1, notify: 'https://u:hunter2@hooks.test/'}", "no user"},
    };
    REFUSED(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accounts_and_token_ids_are_kept_as_text),
        cmocka_unit_test(notify_is_https_unless_plain_http_is_clearly_meant),
        cmocka_unit_test(mistakes_are_named_without_quoting_a_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
