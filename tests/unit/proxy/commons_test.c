#include "proxy/wire/commons.h"
#include "tests/unit/base/rig.h"

enum { SIZE = 20000, MINIMUM = 28, ALICE = 1000, BOB, MANY = 1000 };

static km_commons commons;
static km_stake stakes[MANY];

static int open_commons(void **state) {
    (void)state;
    km_commons_open(&commons, SIZE);
    return 0;
}

static int find_all_returned(void **state) {
    (void)state;
    for (size_t i = 0; i < MANY; i++)
        km_stake_close(&stakes[i]);
    km_commons_close(&commons);
    return commons.all.minimums + commons.all.borrowed != 0 || commons.tenants != NULL;
}

static size_t take_all_it_may(km_stake *stake) {
    size_t limit = km_stake_limit(stake);
    assert_false(km_stake_try_hold(stake, limit + 1));
    assert_true(km_stake_try_hold(stake, limit));
    return limit;
}

static void each_borrower_gets_half_of_what_its_user_has_left(void **state) {
    (void)state;
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(km_stake_open(&stakes[i], &commons, i < 2 ? ALICE : BOB, MINIMUM), KM_STAKE_GRANTED);
    assert_int_equal(take_all_it_may(&stakes[0]), MINIMUM + 5601);
    assert_int_equal(take_all_it_may(&stakes[1]), MINIMUM + 2800);
    assert_int_equal(take_all_it_may(&stakes[2]), MINIMUM + 2451);

    assert_true(km_stake_limit(&stakes[0]) < MINIMUM + 5600);
    assert_true(km_stake_try_hold(&stakes[0], MINIMUM + 5600));
    assert_false(km_stake_try_hold(&stakes[0], MINIMUM + 5601));
}

static void greedy_users_never_overdraw_it_and_leave_room_for_newcomers(void **state) {
    (void)state;
    size_t held = 0;
    size_t count = 0;
    for (; count < MANY && km_stake_open(&stakes[count], &commons, (uid_t)count, MINIMUM) == KM_STAKE_GRANTED;
         count++)
        held += take_all_it_may(&stakes[count]);
    assert_in_range(count, SIZE / 4 / MINIMUM, MANY - 1);
    assert_in_range(held, SIZE - MINIMUM + 1, SIZE);
    assert_int_equal(km_stake_open(&stakes[count], &commons, BOB, MINIMUM), KM_STAKE_ALL_TAKEN);
    assert_int_equal(km_stake_limit(&stakes[count - 1]), MINIMUM);
}

static void one_user_leaves_an_eighth(void **state) {
    (void)state;
    size_t count = SIZE * 7 / 8 / MINIMUM;
    for (size_t i = 0; i < count; i++)
        assert_int_equal(km_stake_open(&stakes[i], &commons, ALICE, MINIMUM), KM_STAKE_GRANTED);
    assert_int_equal(km_stake_open(&stakes[count], &commons, ALICE, MINIMUM), KM_STAKE_USER_IS_FULL);
    km_stake_close(&stakes[0]);
    assert_int_equal(km_stake_open(&stakes[0], &commons, ALICE, MINIMUM), KM_STAKE_GRANTED);
    assert_int_equal(km_stake_open(&stakes[count], &commons, BOB, MINIMUM), KM_STAKE_GRANTED);
}

static void a_stake_in_nothing_has_no_limit(void **state) {
    (void)state;
    assert_true(km_stake_try_hold(&stakes[0], SIZE_MAX));
    assert_int_equal(km_stake_limit(&stakes[0]), SIZE_MAX);
}

#define WITH_COMMONS(test) cmocka_unit_test_setup_teardown(test, open_commons, find_all_returned)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_COMMONS(each_borrower_gets_half_of_what_its_user_has_left),
        WITH_COMMONS(greedy_users_never_overdraw_it_and_leave_room_for_newcomers),
        WITH_COMMONS(one_user_leaves_an_eighth),
        WITH_COMMONS(a_stake_in_nothing_has_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
