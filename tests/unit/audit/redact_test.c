#include "audit/redact.h"
#include "base/memory.h"
#include "rules/regex.h"
#include "tests/unit/audit/rig.h"

static void check(const char *first, const char *second, km_slice text, const char *expected) {
    KM_AUTO(km_arena_drop) km_arena arena = {0};
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    const km_regex *patterns[2];
    km_error err;
    assert_false(km_failed(km_regex_compile_for_search(&arena, km_slice_of(first), &patterns[0], &err)));
    assert_false(km_failed(km_regex_compile_for_search(&arena, km_slice_of(second), &patterns[1], &err)));
    km_audit_settings settings = {.redact = patterns, .redact_count = KM_COUNT(patterns)};
    size_t budget = km_redact_budget(&settings);
    KM_AUTO(km_free_drop) char *result = km_slice_dup(km_redact(&settings, text, &budget, &scratch));
    assert_string_equal(result, expected);
}

static void every_match_of_every_pattern_goes(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        {"xox[bp]-\\S+", "z", "a xoxb-1 b xoxp-2", "a [redacted] b [redacted]"},
        {"abc", "cde", "-abcde-", "-[redacted]-"},
        {"x", "redacted", "x", "[redacted]"},
        {"a*", "z", "bab", "b[redacted]b"},
        {"pin=\\K\\d+", "z", "pin=12&n=3", "pin=[redacted]&n=3"},
        {"\\xff+", "z", "a\xff\xff", "a[redacted]"},
        {"y", "z", "nothing", "nothing"},
        {"y", "z", "", ""},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        check(cases[i][0], cases[i][1], km_slice_of(cases[i][2]), cases[i][3]);
}

static void search_that_would_take_too_long_hides_the_whole_text(void **state) {
    (void)state;
    KM_AUTO(km_free_drop) char *run_of_digits = km_format("%060000d @", 0);
    check("\\w+@\\w", "z", km_slice_of(run_of_digits), "[redacted]");
    check("xox[bp]-\\S+", "z", km_slice_of(run_of_digits), run_of_digits);
    check("(0|00)+@", "z", km_slice_skip(km_slice_of(run_of_digits), 59900), "[redacted]");
}

static const char *record_argv(log_rig *rig, const char *pattern, const km_strings *argv) {
    KM_AUTO(km_arena_drop) km_arena arena = {0};
    const km_regex *compiled = NULL;
    km_error err;
    assert_false(km_failed(km_regex_compile_for_search(&arena, km_slice_of(pattern), &compiled, &err)));
    km_audit_settings settings = {.redact = &compiled, .redact_count = 1};
    km_log_configure(rig->log, &settings, NULL);
    km_record_begin(rig->chain, "exec", RIG_TIME_MS);
    km_record_argv(rig->chain, argv);
    km_record_end(rig->chain);
    km_log_configure(rig->log, NULL, NULL);
    return rig_flushed(rig);
}

static void a_match_and_the_cuts_in_a_url_do_not_spoil_each_other(void **state) {
    static const char *const cases[][3] = {
        {"\\w+@\\w+\\.test", "https://me:pass-word@h.test/x", "\"https://[cut][redacted]/x\""},
        {"[?&]token=\\w+", "https://h/p?token=a&sig=b", "\"https://h/p[redacted][cut]\""},
        {"https://inner", "https://inner/p#b", "\"[redacted]/p#[cut]\""},
        {"/hook/\\w+\\?k=\\w+", "https://h/hook/a?k=b", "\"https://h[redacted][cut]\""},
        {"hush", "x hush https://hush:a@h/?hush", "\"x [redacted] https://[cut]@h/?[cut]\""},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_strings_drop) km_strings argv = {0};
        km_strings_add(&argv, km_slice_of(cases[i][1]));
        const char *log = record_argv(*state, cases[i][0], &argv);
        assert_holds(log, cases[i][2]);
    }
}

static void the_arguments_of_a_command_share_one_bound_on_the_work(void **state) {
    KM_AUTO(km_free_drop) char *costly = km_format("%01200d @", 0);
    KM_AUTO(km_strings_drop) km_strings argv = {0};
    for (int i = 0; i < 8; i++)
        km_strings_add(&argv, km_slice_of(costly));
    const char *log = record_argv(*state, "\\w+@\\w", &argv);
    assert_holds(log, "0 @\",\"[redacted]\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_match_of_every_pattern_goes),
        cmocka_unit_test(search_that_would_take_too_long_hides_the_whole_text),
        WITH_RIG(a_match_and_the_cuts_in_a_url_do_not_spoil_each_other),
        WITH_RIG(the_arguments_of_a_command_share_one_bound_on_the_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
