#include "base/slice.h"
#include "base/strings.h"
#include "tests/unit/base/rig.h"

TEST(taking_and_skipping_stop_at_the_end) {
    assert_slice(km_slice_take(KM_SLICE("abc"), 9), "abc");
    assert_slice(km_slice_skip(KM_SLICE("abc"), 1), "bc");
    assert_slice(km_slice_skip(KM_SLICE("abc"), 9), "");
    assert_slice(km_slice_skip((km_slice){0}, 1), "");
}

TEST(comparisons_see_every_byte) {
    assert_false(km_slice_eq(KM_SLICE("a\0b"), KM_SLICE("a\0c")));
    assert_true(km_slice_eq_nocase(KM_SLICE("aZ"), KM_SLICE("Az")));
    assert_false(km_slice_eq_nocase(KM_SLICE("["), KM_SLICE("{")));
    assert_true(km_slice_starts(KM_SLICE("abc"), KM_SLICE("ab")));
    assert_false(km_slice_starts(KM_SLICE("ab"), KM_SLICE("abc")));
    assert_true(km_slice_ends(KM_SLICE("abc"), KM_SLICE("bc")));
    assert_false(km_slice_ends(KM_SLICE("bc"), KM_SLICE("abc")));
    assert_true(km_slice_contains(KM_SLICE("a\0bc"), KM_SLICE("bc")));
    assert_false(km_slice_has((km_slice){0}, '\0'));
}

TEST(text_is_split_at_separators_and_blanks) {
    km_slice rest = KM_SLICE("a,,b");
    assert_slice(km_slice_cut(&rest, ','), "a");
    assert_slice(km_slice_cut(&rest, ','), "");
    assert_slice(km_slice_cut(&rest, ','), "b");
    assert_int_equal(rest.len, 0);
    assert_slice(km_slice_after_last(KM_SLICE("a,,b"), ','), "b");
    assert_slice(km_slice_after_last(KM_SLICE("a,"), ','), "");
    assert_slice(km_slice_after_last(KM_SLICE("a"), ','), "a");
    rest = KM_SLICE(" \tone\r\n two ");
    assert_slice(km_slice_word(&rest), "one");
    assert_slice(km_slice_word(&rest), "two");
    assert_slice(km_slice_word(&rest), "");
}

TEST(a_number_is_only_digits_and_never_wraps) {
    static const char *const bad[] = {"", "-1", "+1", " 1", "1 ", "0x1", "18446744073709551616"};
    uint64_t number = 0;
    assert_true(km_slice_number(KM_SLICE("18446744073709551615"), UINT64_MAX, &number));
    assert_true(number == UINT64_MAX);
    assert_false(km_slice_number(KM_SLICE("11"), 10, &number));
    for (size_t i = 0; i < KM_COUNT(bad); i++)
        assert_false(km_slice_number(km_slice_of(bad[i]), UINT64_MAX, &number));
}

TEST(a_list_of_strings_holds_copies_and_ends_in_null) {
    KM_AUTO(km_strings_drop) km_strings list = {0};
    km_strings_add(&list, km_slice_take(KM_SLICE("one more"), 3));
    km_strings_add(&list, (km_slice){0});
    assert_true(km_strings_has(&list, "one") && km_strings_has(&list, ""));
    assert_false(km_strings_has(&list, "on"));
    assert_null(list.items[2]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(taking_and_skipping_stop_at_the_end),
        cmocka_unit_test(comparisons_see_every_byte),
        cmocka_unit_test(text_is_split_at_separators_and_blanks),
        cmocka_unit_test(a_number_is_only_digits_and_never_wraps),
        cmocka_unit_test(a_list_of_strings_holds_copies_and_ends_in_null),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
