#include "rules/unlaunched.h"
#include "tests/unit/rules/rig.h"

static km_status check(const char *text, km_skipped_controls *skipped, km_error *err) {
    POLICY *policy = rig_policy(text);
    return km_task_check_unlaunched(rig_task(policy), "a token", skipped, err);
}

TEST(what_the_proxy_applies_is_accepted) {
    km_skipped_controls skipped = {.count = 1};
    km_error err;
    assert_false(km_failed(check(TASK("allow: a.test, env: {set: {A: b}}, isolation: namespaces, "
                                      "caps: {requests: 5, upload: 1M, log: 1M}, monitor: {tripwire: "
                                      "{action: kill}, upload: {over: 1M}, denied_requests: {over: 1}}"),
                                 &skipped, &err)));
    assert_int_equal(skipped.count, 0);
}

TEST(each_control_of_a_launcher_is_named) {
    static const char *const cases[][2] = {
        {TASK("commands: []"), ": commands. Use 'keymoat run', or a task without them"},
        {TASK("files: {hide: [x]}"), ": files."},
        {TASK("files: {read: [x]}"), ": files."},
        {TASK("files: {write: [x]}"), ": files."},
        {TASK("files: {home: x}"), ": files."},
        {TASK("isolation: gvisor"), ": isolation: gvisor."},
        {TASK("caps: {wall: 1m, disk: 1G}"), ": caps.wall, caps.disk. Use 'keymoat run', or set caps.best"},
        {TASK("monitor: {memory: {over: 1G}}"), ": monitor.memory."},
        {TASK("monitor: {tripwire: {action: freeze}}"), ": the monitor's action freeze."},
        {TASK("caps: {best_effort: true, cpus: 1}, commands: [ls]"), ": commands."},
        {TASK("caps: {best_effort: true}, monitor: {failed_commands: {over: 1}}"),
         ": monitor.failed_commands."},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        km_error err = {0};
        assert_int_equal(check(cases[i][0], NULL, &err).code, KM_E_USAGE);
        if (strstr(err.reason, cases[i][1]) == NULL)
            fail_msg("%s: %s", cases[i][0], err.reason);
    }
}

TEST(best_effort_lists_what_is_skipped) {
    km_skipped_controls skipped = {0};
    km_error err;
    assert_false(km_failed(check(TASK("caps: {best_effort: true, wall: 2s, requests: 9}, monitor: {cpu: "
                                      "{over: 1}, upload: {over: 1M, action: freeze}}"),
                                 &skipped, &err)));
    assert_int_equal(skipped.count, 3);
    assert_string_equal(skipped.items[0].name, "wall");
    assert_int_equal(skipped.items[0].limit, 2000);
    assert_string_equal(skipped.items[1].name, "cpu");
    assert_string_equal(skipped.items[2].name, "freeze");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_the_proxy_applies_is_accepted),
        cmocka_unit_test(each_control_of_a_launcher_is_named),
        cmocka_unit_test(best_effort_lists_what_is_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
