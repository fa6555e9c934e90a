#include "sandbox/caps/growth.h"

#include "tests/unit/sandbox/rig.h"

enum { FIRST_BYTES = 500, FIRST_USED = 10000 };

static const km_growth fresh = {.first_bytes = FIRST_BYTES, .used_if_sure = FIRST_USED};

static km_census whole(uint64_t seen) {
    return (km_census){FIRST_BYTES + seen, false};
}

static km_census partial(uint64_t seen) {
    return (km_census){FIRST_BYTES + seen, true};
}

/* `filled` is by how much the file system has grown since the start. */
static uint64_t charged_after(km_growth *growth, km_census census, uint64_t filled) {
    km_growth_accept(growth, census, FIRST_USED + filled, FIRST_USED + filled);
    return growth->charged;
}

static void moments_out_of_view_do_not_add_up_to_a_charge_for_the_writes_of_others(void **state) {
    (void)state;
    km_growth growth = fresh;
    for (uint64_t filled = 1000; filled <= 3000; filled += 1000) {
        assert_int_equal(charged_after(&growth, partial(7), filled), 7);
        assert_int_equal(charged_after(&growth, partial(7), filled), 7);
        assert_true(growth.suspected >= 1000);
        assert_int_equal(charged_after(&growth, whole(7), filled), 7);
        assert_int_equal(growth.suspected, 7);
    }
}

static void staying_out_of_view_is_charged_all_growth_since_the_last_whole_census(void **state) {
    (void)state;
    km_growth growth = fresh;
    assert_int_equal(charged_after(&growth, whole(7), 1000), 7);
    assert_int_equal(charged_after(&growth, partial(7), 1100), 7);
    assert_int_equal(charged_after(&growth, partial(7), 1200), 7);
    assert_int_equal(charged_after(&growth, partial(7), 1300), 307);
    assert_int_equal(charged_after(&growth, partial(7), 1400), 407);
}

static void hiding_what_was_seen_does_not_lower_the_charge_but_freeing_it_does(void **state) {
    (void)state;
    km_growth growth = fresh;
    assert_int_equal(charged_after(&growth, whole(900), 900), 900);
    assert_int_equal(charged_after(&growth, partial(0), 900), 900);
    assert_int_equal(charged_after(&growth, partial(0), 100), 100);
}

static void space_that_changes_hands_around_a_whole_census_is_not_forgiven(void **state) {
    (void)state;
    km_growth freed = fresh;
    km_growth taken = fresh;
    km_growth_accept(&freed, whole(0), FIRST_USED + 900, FIRST_USED);
    km_growth_accept(&taken, whole(0), FIRST_USED, FIRST_USED + 900);
    km_growth_accept_last(&freed, partial(0), FIRST_USED + 900);
    km_growth_accept_last(&taken, partial(0), FIRST_USED + 900);
    assert_int_equal(freed.charged, 900);
    assert_int_equal(taken.charged, 900);
}

static void what_is_out_of_view_at_the_end_is_charged_at_once(void **state) {
    (void)state;
    km_growth growth = fresh;
    km_growth_accept_last(&growth, partial(7), FIRST_USED + 1000);
    assert_int_equal(growth.charged, 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(moments_out_of_view_do_not_add_up_to_a_charge_for_the_writes_of_others),
        cmocka_unit_test(staying_out_of_view_is_charged_all_growth_since_the_last_whole_census),
        cmocka_unit_test(hiding_what_was_seen_does_not_lower_the_charge_but_freeing_it_does),
        cmocka_unit_test(space_that_changes_hands_around_a_whole_census_is_not_forgiven),
        cmocka_unit_test(what_is_out_of_view_at_the_end_is_charged_at_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
