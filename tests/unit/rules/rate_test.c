#include "rules/rate.h"

#include "rules/conditions.h"
#include "tests/unit/rules/rig.h"

#define RATE(text) TASK("allow: [{host: a.test, rate: " text "}]")

static bool note_rate(const km_rule *rule, void *rate) {
    *(km_rate *)rate = *rule->rate;
    return true;
}

TEST(a_rate_is_a_count_per_unit_or_time) {
    static const struct {
        const char *policy;
        uint64_t count, period_ms;
    } cases[] = {{RATE("60/m"), 60, 60000},
                 {RATE("1/s"), 1, 1000},
                 {RATE("5 / 10s"), 5, 10000},
                 {RATE("100/1.5h"), 100, 5400000},
                 {RATE("7/d"), 7, 86400000}};
    km_host host = rig_host("sub.a.test");
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        POLICY *policy = rig_policy(cases[i].policy);
        km_rate rate = {0};
        km_conditions_visit(rig_task(policy), &(km_request_facts){.host = &host, .port = 443},
                            KM_CONDITION_RATE, note_rate, &rate);
        assert_int_equal(rate.count, cases[i].count);
        assert_int_equal(rate.period_ms, cases[i].period_ms);
    }
}

TEST(a_rate_that_could_not_hold_is_an_error) {
    static const char *const cases[][2] = {
        {RATE("60"), "such as 60/m"},
        {RATE("60/min"), "such as 60/m or 5/10s, not '60/min'"},
        {RATE("60/5"), "such as 60/m"},
        {RATE("/m"), "such as 60/m"},
        {RATE("0.5/s"), "such as 60/m"},
        {RATE("-1/s"), "such as 60/m"},
        {RATE("0/m"), "can't be zero"},
        {RATE("1/0s"), "at least 1s"},
        {RATE("1/10ms"), "at least 1s"},
        {RATE("1/s, protocol: tls"), "relays bytes unread"},
        {TASK("deny: [{host: a.test, rate: 1/s}]"), "a deny rule refuses all"},
        {TASK("allow: [{host: a.test, protocol: tls}], escalate: [{host: a.test, rate: 1/s}]"), "a.test"},
    };
    REFUSED(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rate_is_a_count_per_unit_or_time),
        cmocka_unit_test(a_rate_that_could_not_hold_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
