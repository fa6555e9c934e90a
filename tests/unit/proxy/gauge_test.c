#include "proxy/monitor/gauge.h"

#include "tests/unit/base/rig.h"

static km_gauge gauge_of(uint64_t over, uint64_t within_ms) {
    return km_gauge_for(&(km_threshold){.is_set = true, .over = over, .within_ms = within_ms});
}

static uint64_t count_since(const uint64_t *times, size_t count, uint64_t age_ms) {
    uint64_t found = 0;
    for (size_t i = 0; i < count; i++)
        found += times[count - 1] - times[i] <= age_ms;
    return found;
}

static void a_window_forgets_nothing_early_and_nothing_much_too_late(void **state) {
    (void)state;
    static const uint64_t spans[] = {1, 7, 63, 64, 65, 1000, 10000, 86400000};
    for (size_t i = 0; i < KM_COUNT(spans); i++) {
        km_window window = {.span_ms = spans[i]};
        uint64_t times[600] = {0};
        uint64_t random = i + 1;
        for (size_t n = 1; n <= KM_COUNT(times); n++) {
            random = random * 48271 % 2147483647;
            uint64_t gap = random % (n % 97 == 0 ? 3 * spans[i] : spans[i] / 16 + 2);
            times[n - 1] = (n > 1 ? times[n - 2] : 0) + gap;
            uint64_t sum = km_window_add(&window, times[n - 1], 1);
            assert_in_range(sum, count_since(times, n, spans[i]),
                            count_since(times, n, spans[i] + 2 * (spans[i] / KM_WINDOW_SLOTS + 1)));
        }
    }
}

static void a_sum_stops_at_the_top_and_still_empties(void **state) {
    (void)state;
    km_window window = {.span_ms = 100};
    km_window_add(&window, 0, UINT64_MAX - 1);
    assert_true(km_window_add(&window, 50, 5) == UINT64_MAX);
    assert_int_equal(km_window_add(&window, UINT64_MAX / 2, 3), 3);
}

static void a_count_fires_past_its_threshold_and_once_in_a_window(void **state) {
    (void)state;
    km_gauge gauge = gauge_of(2, 1000);
    for (uint64_t now = 0; now < 3000; now += 10)
        assert_int_equal(km_gauge_count(&gauge, now, 1), now % 1000 == 20);
}

static void events_that_are_spread_out_never_fire(void **state) {
    (void)state;
    km_gauge gauge = gauge_of(2, 1000);
    for (uint64_t now = 0; now < 60000; now += 520)
        assert_false(km_gauge_count(&gauge, now, 1));
}

static void a_count_without_a_window_covers_the_run_and_fires_once(void **state) {
    (void)state;
    km_gauge gauge = gauge_of(100, 0);
    assert_false(km_gauge_count(&gauge, 0, 100));
    assert_true(km_gauge_count(&gauge, 86400000, 1));
    assert_int_equal(gauge.seen, 101);
    assert_false(km_gauge_count(&gauge, 186400000, 1000));
}

static void a_level_fires_again_only_after_it_has_fallen_back(void **state) {
    (void)state;
    km_gauge gauge = gauge_of(10, 0);
    static const uint64_t levels[] = {10, 11, 50, 11, 10, 11};
    for (size_t i = 0; i < KM_COUNT(levels); i++)
        assert_int_equal(km_gauge_level(&gauge, 1000 * i, levels[i]), i == 1 || i == 5);
}

static void a_level_must_stay_above_for_its_window(void **state) {
    (void)state;
    km_gauge gauge = gauge_of(10, 2000);
    static const uint64_t levels[] = {99, 99, 0, 11, 11, 11, 11};
    for (size_t i = 0; i < KM_COUNT(levels); i++)
        assert_int_equal(km_gauge_level(&gauge, 1000 * i, levels[i]), i == 5);
}

static void a_steady_rate_reads_the_same_however_the_samples_fall(void **state) {
    (void)state;
    for (uint64_t step = 250; step <= 4000; step += 250) {
        km_gauge gauge = gauge_of(800, 0);
        for (uint64_t now = step; now < 20000; now += step)
            assert_false(km_gauge_rate(&gauge, now, now * 8 / 10));
        assert_int_equal(gauge.seen, 800);
    }
}

static void a_burst_is_averaged_over_the_window(void **state) {
    (void)state;
    km_gauge gauge = gauge_of(500, 10000);
    for (uint64_t now = 1000; now <= 9000; now += 1000)
        assert_int_equal(km_gauge_rate(&gauge, now, now), now == 6000);
    assert_false(km_gauge_rate(&gauge, 60000, 9000));
    assert_true(km_gauge_rate(&gauge, 80000, 29000));
}

static void a_threshold_that_is_not_set_never_fires(void **state) {
    (void)state;
    km_gauge gauge = km_gauge_for(&(km_threshold){0});
    assert_false(km_gauge_level(&gauge, 0, UINT64_MAX));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_window_forgets_nothing_early_and_nothing_much_too_late),
        cmocka_unit_test(a_sum_stops_at_the_top_and_still_empties),
        cmocka_unit_test(a_count_fires_past_its_threshold_and_once_in_a_window),
        cmocka_unit_test(events_that_are_spread_out_never_fire),
        cmocka_unit_test(a_count_without_a_window_covers_the_run_and_fires_once),
        cmocka_unit_test(a_level_fires_again_only_after_it_has_fallen_back),
        cmocka_unit_test(a_level_must_stay_above_for_its_window),
        cmocka_unit_test(a_steady_rate_reads_the_same_however_the_samples_fall),
        cmocka_unit_test(a_burst_is_averaged_over_the_window),
        cmocka_unit_test(a_threshold_that_is_not_set_never_fires),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
