/* `caps`, `monitor`, `files` and `isolation`, and the options for them. */
#include "base/memory.h"
#include "tests/unit/rules/rig.h"

TEST(caps_are_read_in_their_units_and_written_back) {
    static const struct {
        km_cap cap;
        const char *text;
        uint64_t value;
        const char *written;
    } cases[] = {
        {KM_CAP_WALL, "90s", 90000, "90s"},
        {KM_CAP_WALL, "1.5h", 5400000, "90m"},
        {KM_CAP_WALL, "3650d", 315360000000, "3650d"},
        {KM_CAP_CPU_TIME, "250ms", 250, "250ms"},
        {KM_CAP_CPUS, "2", 2000, "2"},
        {KM_CAP_CPUS, "0.25", 250, "0.25"},
        {KM_CAP_CPUS, "1024.001", 1024001, "1024.001"},
        {KM_CAP_MEMORY, "512M", 512 << 20, "512M"},
        {KM_CAP_MEMORY, "512m", 512 << 20, "512M"},
        {KM_CAP_MEMORY, "1.5 GiB", 1536 << 20, "1536M"},
        {KM_CAP_DISK, "1024T", 1ULL << 50, "1024T"},
        {KM_CAP_PROCESSES, "256", 256, "256"},
        {KM_CAP_REQUESTS, "010", 10, "10"},
        {KM_CAP_UPLOAD, "1000", 1000, "1000"},
        {KM_CAP_LOG, "64KB", 65536, "64K"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        km_cap cap = cases[i].cap;
        KM_AUTO(km_free_drop) char *text = km_format(TASK("caps: {%s: %s}"), km_cap_name(cap), cases[i].text);
        POLICY *policy = rig_policy(text);
        const km_caps *caps = &rig_task(policy)->caps;
        for (km_cap other = 0; other < KM_CAP_COUNT; other++)
            assert_int_equal(caps->is_named[other], other == cap);
        assert_int_equal(caps->values[cap], cases[i].value);
        km_amount_text written = km_cap_format(cap, cases[i].value);
        assert_string_equal(written.text, cases[i].written);
    }
}

TEST(a_wrong_cap_is_shown_a_right_one) {
    static const char *const cases[][2] = {
        {TASK("caps: {wall: 90}"),
         "'wall' is a time with one unit (ms, s, m, h or d), such as 90s, not '90'"},
        {TASK("caps: {wall: 1h30m}"), "one unit"},
        {TASK("caps: {wall: 10M}"), "such as 90s"},
        {TASK("caps: {wall: 0.5ms}"), "such as 90s"},
        {TASK("caps: {wall: 0s}"), "can't be zero"},
        {TASK("caps: {wall: 3651d}"), "too large; the most is 3650d"},
        {TASK("caps: {memory: -1}"), "such as 512M"},
        {TASK("caps: {memory: '1,5G'}"), "such as 512M"},
        {TASK("caps: {memory: 1.G}"), "such as 512M"},
        {TASK("caps: {memory: 50%}"), "such as 512M"},
        {TASK("caps: {memory: 512}"), "at least 1M"},
        {TASK("caps: {memory: 1024.001T}"), "too large"},
        {TASK("caps: {memory: 16777217T}"), "too large"},
        {TASK("caps: {memory: 18446744073709551617}"), "too large"},
        {TASK("caps: {memory: }"), "empty value"},
        {TASK("caps: {cpus: 500m}"), "such as 2 or 0.5"},
        {TASK("caps: {cpus: 0.0001}"), "such as 2 or 0.5"},
        {TASK("caps: {cpus: 0.001}"), "at least 0.01"},
        {TASK("caps: {processes: 1.5}"), "a whole number"},
        {TASK("caps: {requests: 5.000}"), "a whole number"},
        {TASK("caps: {requests: 0}"), "can't be zero"},
        {TASK("caps: {cpu: 2}"), "did you mean 'cpus'?"},
        {TASK("caps: {best_effort: maybe}"), "true or false"},
    };
    REFUSED(cases);
}

TEST(the_monitor_only_alerts_until_it_is_told_more) {
    POLICY *policy = rig_policy(NULL);
    const km_threshold *monitor = rig_task(policy)->monitor;
    for (km_signal signal = 0; signal < KM_SIGNAL_COUNT; signal++)
        assert_true(!monitor[signal].is_named && monitor[signal].action == KM_ACTION_ALERT);
    assert_true(monitor[KM_SIGNAL_TRIPWIRE].is_set && monitor[KM_SIGNAL_TRIPWIRE].over == 0);
    assert_true(monitor[KM_SIGNAL_DENIED_REQUESTS].is_set && monitor[KM_SIGNAL_DENIED_REQUESTS].over > 0);
    assert_false(monitor[KM_SIGNAL_FAILED_COMMANDS].is_set);
}

TEST(a_named_signal_takes_nothing_from_its_default) {
    POLICY *policy = rig_policy(TASK("monitor: {denied_requests: {action: kill}, memory: {over: 1G}, "
                                     "cpu: {over: 1.5, within: 1m, action: freeze}}"));
    const km_threshold *monitor = rig_task(policy)->monitor;
    const km_threshold *denied = &monitor[KM_SIGNAL_DENIED_REQUESTS];
    const km_threshold *cpu = &monitor[KM_SIGNAL_CPU];
    assert_true(denied->is_named && denied->over == 0 && denied->within_ms == 0 &&
                denied->action == KM_ACTION_KILL);
    assert_true(cpu->is_set && cpu->over == 1500 && cpu->within_ms == 60000 &&
                cpu->action == KM_ACTION_FREEZE);
    assert_true(monitor[KM_SIGNAL_MEMORY].over == 1 << 30 &&
                monitor[KM_SIGNAL_MEMORY].action == KM_ACTION_ALERT);
    assert_true(monitor[KM_SIGNAL_TRIPWIRE].is_set && !monitor[KM_SIGNAL_TRIPWIRE].is_named);
}

TEST(a_wrong_signal_path_or_isolation_is_refused) {
    static const char *const cases[][2] = {
        {TASK("monitor: {denied_request: {over: 1}}"), "did you mean 'denied_requests'?"},
        {TASK("monitor: {tripwire: kill}"), "takes a map"},
        {TASK("monitor: {memory: {action: kill}}"), "'memory' needs the key 'over': a size"},
        {TASK("monitor: {processes: {within: 1s}}"), "needs the key 'over'"},
        {TASK("monitor: {cpu: {over: 90%}}"), "a number of processors"},
        {TASK("monitor: {tripwire: {within: 0s}}"), "can't be zero"},
        {TASK("monitor: {tripwire: {action: stop}}"), "alert, freeze or kill"},
        {TASK("files: {hide: ['*.pem']}"), "no pattern"},
        {TASK("files: {hide: [$HOME/.x]}"), "not expanded"},
        {TASK("files: {hide: ~}"), "a bare ~"},
        {TASK("files: {home: ~}"), "a bare ~"},
        {TASK("files: {read: ~root}"), "only ~/"},
        {TASK("files: {read: ['']}"), "empty value"},
        {TASK("files: {home: [a, b]}"), "not a list"},
        {TASK("isolation: none"), "namespaces or gvisor"},
    };
    REFUSED(cases);
}

TEST(only_the_home_is_expanded_in_paths) {
    POLICY *policy =
        rig_policy(TASK("files: {read: [~, ~/.nvm, ., a/~], write: ../out, hide: [secrets/, /x], "
                        "home: ~/h}, isolation: gvisor"));
    const km_task *task = rig_task(policy);
    rig_expect_strings(&task->files.read, "/home/u /home/u/.nvm . a/~");
    rig_expect_strings(&task->files.write, "../out");
    rig_expect_strings(&task->files.hide, "secrets/ /x");
    assert_string_equal(task->files.home, "/home/u/h");
    assert_int_equal(task->isolation, KM_ISOLATION_GVISOR);
}

TEST(options_override_caps_and_add_files) {
    const km_policy_options options = {.caps = WORDS("memory=4G", "best_effort=true"),
                                       .read = WORDS("~/r", "out"),
                                       .write = WORDS("."),
                                       .home = "h"};
    POLICY *policy = rig_policy_with(
        TASK("caps: {memory: 1G, wall: 1s}, files: {read: [., a], write: [out, b], home: x}"), &options);
    const km_task *task = rig_task(policy);
    assert_true(task->caps.values[KM_CAP_MEMORY] == 4ULL << 30 && task->caps.values[KM_CAP_WALL] == 1000);
    assert_true(task->caps.is_best_effort);
    rig_expect_strings(&task->files.read, "a /home/u/r out");
    rig_expect_strings(&task->files.write, "b .");
    assert_string_equal(task->files.home, "h");
}

TEST(options_need_no_file_and_count_in_the_hash) {
    POLICY *first = rig_policy_with(NULL, &(km_policy_options){.home = "~/a", .user_home = "/u"});
    POLICY *second = rig_policy_with(NULL, &(km_policy_options){.home = "~/b", .user_home = "/u"});
    assert_string_equal(rig_task(first)->files.home, "/u/a");
    assert_string_not_equal(first->hash, second->hash);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(caps_are_read_in_their_units_and_written_back),
        cmocka_unit_test(a_wrong_cap_is_shown_a_right_one),
        cmocka_unit_test(the_monitor_only_alerts_until_it_is_told_more),
        cmocka_unit_test(a_named_signal_takes_nothing_from_its_default),
        cmocka_unit_test(a_wrong_signal_path_or_isolation_is_refused),
        cmocka_unit_test(only_the_home_is_expanded_in_paths),
        cmocka_unit_test(options_override_caps_and_add_files),
        cmocka_unit_test(options_need_no_file_and_count_in_the_hash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
