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
    KM_AUTO(km_free_drop) char *result = km_slice_dup(km_redact(&settings, text, &scratch));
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_match_of_every_pattern_goes),
        cmocka_unit_test(search_that_would_take_too_long_hides_the_whole_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
