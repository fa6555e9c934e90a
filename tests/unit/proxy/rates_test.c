#include "proxy/rates.h"

#include <pthread.h>

#include "rules/rate.h"
#include "rules/sample.h"
#include "tests/unit/base/rig.h"

#define POLICY KM_AUTO(km_policy_drop) const km_policy
#define RATES KM_AUTO(rates_drop) km_rates *rates = km_rates_new()
#define ALLOW(rules) policy_of("{version: 1, tasks: {default: {allow: [" rules "]}}}")

static void rates_drop(km_rates **rates) {
    km_rates_free(*rates);
}

static const km_policy *policy_of(const char *text) {
    const km_policy *policy = NULL;
    km_error err;
    if (km_failed(km_policy_parse(&(km_policy_file){km_slice_of(text), "p.yaml", "/p.yaml", NULL},
                                  &(km_policy_options){0}, &policy, &err)))
        fail_msg("%s", err.reason);
    return policy;
}

static km_verdict admit(km_rates *rates, const km_task *task, const char *url, uint64_t now_ms,
                        km_rate_slot **slot) {
    km_sample_request sample;
    km_error err;
    assert_false(km_failed(km_sample_parse(KM_SLICE("GET"), km_slice_of(url), &sample, &err)));
    km_request_facts facts = km_sample_facts(&sample);
    km_verdict refusal = {0};
    km_rates_admit(rates, task, &facts, now_ms, slot, &refusal);
    return refusal;
}

/* Returns the seconds to wait, or 0 if it was sent. */
static unsigned send_to(km_rates *rates, const km_task *task, const char *url, uint64_t now_ms) {
    km_rate_slot *slot = NULL;
    km_verdict refusal = admit(rates, task, url, now_ms, &slot);
    if (slot != NULL)
        km_rates_settle(rates, slot, true);
    return refusal.retry_after_s;
}

#define SEND(policy, path, now_ms) send_to(rates, (policy)->tasks, "https://a.test" path, now_ms)

TEST(a_request_leaves_the_count_one_period_later) {
    RATES;
    POLICY *policy = ALLOW("{host: a.test, rate: 2/m}");
    assert_int_equal(SEND(policy, "/", 1000), 0);
    assert_int_equal(SEND(policy, "/", 31000), 0);
    assert_int_equal(SEND(policy, "/", 31000), 30);
    assert_int_equal(SEND(policy, "/", 60999), 1);
    assert_int_equal(SEND(policy, "/", 61000), 0);
    assert_int_equal(SEND(policy, "/", 61000), 30);
    assert_int_equal(SEND(policy, "/", 60000), 30); /* by a worker whose clock is behind */
}

TEST(a_request_needs_room_in_every_rule_and_takes_none_if_one_is_full) {
    RATES;
    POLICY *policy = ALLOW("a.test, {host: a.test, rate: 3/m}, {id: x, host: a.test, paths: /x, rate: 1/h}");
    assert_int_equal(SEND(policy, "/x", 0), 0);
    assert_int_equal(SEND(policy, "/x", 0), 3600);
    assert_int_equal(SEND(policy, "//X/", 0), 3600);
    assert_int_equal(SEND(policy, "/y", 0) + SEND(policy, "/y", 0), 0);
    assert_int_equal(SEND(policy, "/y", 0), 60);
    km_verdict refusal = admit(rates, policy->tasks, "https://a.test/x", 0, NULL);
    assert_string_equal(refusal.rule, "x");
    assert_string_equal(refusal.reason, "task default has reached the rate of rule x, 1 in 1h");
}

TEST(twin_rules_count_a_request_once) {
    RATES;
    POLICY *policy = ALLOW("{host: a.test, rate: 9/m}, {host: a.test, rate: 2/60s}");
    assert_int_equal(SEND(policy, "/", 0) + SEND(policy, "/", 0), 0);
    assert_int_equal(SEND(policy, "/", 0), 60);
}

TEST(a_low_rate_is_exact_beside_a_high_twin) {
    RATES;
    POLICY *policy = ALLOW("{host: a.test, rate: 1000000/m}, {host: a.test, rate: 2/m}");
    assert_int_equal(SEND(policy, "/", 0) + SEND(policy, "/", 50000), 0);
    assert_int_equal(SEND(policy, "/", 50000), 10);
    assert_int_equal(SEND(policy, "/", 60000), 0);
}

TEST(an_unused_slot_is_given_back_but_frees_no_later_one) {
    RATES;
    POLICY *policy = ALLOW("{host: a.test, rate: 2/m}");
    km_rate_slot *early = NULL;
    km_rate_slot *late = NULL;
    admit(rates, policy->tasks, "https://a.test/", 0, &early);
    admit(rates, policy->tasks, "https://a.test/", 100000, &late);
    assert_int_equal(SEND(policy, "/", 110000), 0);
    km_rates_settle(rates, early, false);
    assert_int_equal(SEND(policy, "/", 110000), 50);
    km_rates_settle(rates, late, false);
    assert_int_equal(SEND(policy, "/", 120000), 0);
    assert_int_equal(SEND(policy, "/", 120000), 50);
}

TEST(the_count_outlives_a_reload_that_moves_the_rule_or_changes_its_number) {
    RATES;
    POLICY *first = ALLOW("{host: a.test, rate: 3/h}");
    POLICY *lower = ALLOW("b.test, {id: new, host: a.test, rate: 1/h}");
    POLICY *other = ALLOW("{host: a.test, methods: GET, rate: 1/h}");
    for (uint64_t minute = 0; minute < 3; minute++)
        assert_int_equal(SEND(first, "/", minute * 60000), 0);
    assert_int_equal(SEND(lower, "/", 180000), 3540);
    assert_int_equal(SEND(other, "/", 180000), 0);
}

TEST(tasks_count_apart_and_a_tool_shares_only_what_it_inherits) {
    RATES;
    POLICY *policy = policy_of("{version: 1, tasks: {one: {allow: &a [{host: a.test, rate: 1/m}], "
                               "tools: {heir: {}, twin: {}, own: {allow: *a}}}, two: {extends: one}}}");
    const km_task *tools = policy->tasks[0].tools;
    assert_int_equal(send_to(rates, &tools[0], "https://a.test/", 0), 0);
    assert_int_equal(send_to(rates, &tools[1], "https://a.test/", 0), 60);
    assert_int_equal(send_to(rates, &tools[2], "https://a.test/", 0), 0);
    assert_int_equal(send_to(rates, &policy->tasks[1].tools[0], "https://a.test/", 0), 0);
}

TEST(no_period_has_more_than_a_high_rate_and_memory_is_bounded) {
    enum { COUNT = 5000, PERIOD_MS = 20000, END_MS = 5 * PERIOD_MS };
    static uint64_t sent_ms[END_MS];
    const km_rate rate = {.count = COUNT, .period_ms = PERIOD_MS};
    KM_AUTO(km_recent_drop) km_recent recent = {0};
    size_t sent = 0;
    for (uint64_t now_ms = 0; now_ms < END_MS; now_ms += 1 + now_ms % 3) {
        if (km_recent_wait_ms(&recent, &rate, now_ms) > 0)
            continue;
        km_recent_add(&recent, &rate, now_ms);
        assert_true(sent < COUNT || now_ms - sent_ms[sent - COUNT] >= PERIOD_MS);
        assert_true(recent.batches.capacity < KM_KIB(64));
        sent_ms[sent++] = now_ms;
    }
    assert_int_equal(sent, 5 * COUNT);
}

typedef struct {
    km_rates *rates;
    const km_task *task;
    unsigned sent;
} sender;

static void *send_many(void *user) {
    sender *self = user;
    for (uint64_t now_ms = 0; now_ms < 2000; now_ms++)
        self->sent += send_to(self->rates, self->task, "https://a.test/", now_ms) == 0;
    return NULL;
}

TEST(threads_share_one_count) {
    RATES;
    POLICY *policy = ALLOW("{host: a.test, rate: 3000/m}");
    sender senders[2] = {{rates, policy->tasks, 0}, {rates, policy->tasks, 0}};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, send_many, &senders[0]), 0);
    send_many(&senders[1]);
    pthread_join(thread, NULL);
    assert_int_equal(senders[0].sent + senders[1].sent, 3000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_leaves_the_count_one_period_later),
        cmocka_unit_test(a_request_needs_room_in_every_rule_and_takes_none_if_one_is_full),
        cmocka_unit_test(twin_rules_count_a_request_once),
        cmocka_unit_test(a_low_rate_is_exact_beside_a_high_twin),
        cmocka_unit_test(an_unused_slot_is_given_back_but_frees_no_later_one),
        cmocka_unit_test(the_count_outlives_a_reload_that_moves_the_rule_or_changes_its_number),
        cmocka_unit_test(tasks_count_apart_and_a_tool_shares_only_what_it_inherits),
        cmocka_unit_test(no_period_has_more_than_a_high_rate_and_memory_is_bounded),
        cmocka_unit_test(threads_share_one_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
