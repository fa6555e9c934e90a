#include "proxy/record.h"
#include "proxy/wishes.h"
#include "tests/unit/base/rig.h"

static km_caps caps_of(km_cap cap, uint64_t value) {
    km_caps caps = {0};
    caps.is_named[cap] = true;
    caps.values[cap] = value;
    return caps;
}

static void the_lower_of_a_wish_and_a_cap_holds(void **state) {
    (void)state;
    km_wishes wishes = {.caps = caps_of(KM_CAP_REQUESTS, 5)};
    km_caps lower = caps_of(KM_CAP_REQUESTS, 4);
    km_caps higher = caps_of(KM_CAP_REQUESTS, 6);
    assert_int_equal(km_wishes_lower(&wishes, &lower).values[KM_CAP_REQUESTS], 4);
    assert_int_equal(km_wishes_lower(&wishes, &higher).values[KM_CAP_REQUESTS], 5);
    assert_true(km_wishes_lower(&wishes, &(km_caps){0}).is_named[KM_CAP_REQUESTS]);
}

/* As when a reload takes away the cap that the wish was within. */
static void no_wish_lifts_the_default_log_cap(void **state) {
    (void)state;
    km_wishes wishes = {.caps = caps_of(KM_CAP_LOG, KM_DEFAULT_LOG_CAP + 1)};
    assert_false(km_wishes_lower(&wishes, &(km_caps){0}).is_named[KM_CAP_LOG]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lower_of_a_wish_and_a_cap_holds),
        cmocka_unit_test(no_wish_lifts_the_default_log_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
