#include "proxy/supply/feed.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/keeper/key_file.h"

#define NEVER UINT64_MAX

enum {
    /* A file is looked at before each request, but in a flood of them only this often; and also unasked. */
    LOOK_EVERY_MS = 10,
    LOOK_BURST_MS = 500,
    WATCH_EVERY_MS = 1000,
    /* An editor or a deployment may leave it missing or half written for a moment. */
    FILE_GRACE_MS = 3000,

    QUICK_RETRY_MS = 250, /* requests wait for this one */
    MIN_PAUSE_MS = 1000,
    MAX_PAUSE_MS = 30000,
    MAX_DOUBT_PAUSE_MS = 5 * 60 * 1000,
    RENEW_AHEAD_MS = 5 * 60 * 1000,
    KEEPER_SLACK_MS = 5000,
};

struct km_feed {
    km_supply *supply;
    const km_source *source;
    km_take_fn *take;
    km_timer *timer; /* ends a try that gets no answer, or else starts the next */
    km_queue waiting;

    uint64_t stamp; /* 0 until the first reading */
    bool is_absent, is_asking;
    uint64_t asked_ms, answered_ms; /* of the last try */
    uint64_t taken_ms;
    uint64_t due_ms, expiry_ms; /* when to read again; when the reading is of no more use */
    uint64_t look_debt_ms;
    uint64_t next_doubt_ms, doubt_pause_ms;

    unsigned failures; /* in a row */
    km_error failure;
    uint64_t failing_since_ms, next_try_ms;
};

static km_loop *loop_of(const km_feed *feed) {
    return &feed->supply->run->worker->loop;
}

static uint64_t now_ms(const km_feed *feed) {
    return km_loop_now_ms(loop_of(feed));
}

static bool is_file(const km_feed *feed) {
    return km_source_is_file(feed->source);
}

static KM_RESULT take_answer(km_feed *feed, const km_keeper_answer *answer, km_error *err) {
    if (answer->error.code == KM_E_NONE && answer->fds.count == 0) {
        feed->is_absent = feed->stamp == 0;
        return KM_OK;
    }
    KM_AUTO(km_reading_drop) km_reading reading = {0};
    KM_TRY(km_keeper_answer_reading(answer, &reading, err));
    KM_TRY(km_supply_claim_room(feed->supply, reading.values, KM_COUNT(reading.values), err));
    uint64_t refresh_ms = feed->supply->spec->refresh_ms;
    uint64_t old_expiry_ms = feed->expiry_ms;
    feed->expiry_ms = NEVER;
    km_status status = feed->take(feed->supply, &reading, err);
    if (km_failed(status)) {
        feed->expiry_ms = old_expiry_ms;
        return status;
    }
    uint64_t life_ms = feed->expiry_ms - now_ms(feed);
    uint64_t good_ms = feed->expiry_ms == NEVER ? life_ms : life_ms - KM_MIN(life_ms / 2, RENEW_AHEAD_MS);
    feed->taken_ms = now_ms(feed);
    feed->due_ms =
        feed->taken_ms + KM_MAX(refresh_ms != 0 ? KM_MIN(good_ms, refresh_ms) : good_ms, MIN_PAUSE_MS);
    feed->stamp = answer->stamp;
    return KM_OK;
}

static void note_failure(km_feed *feed, const km_error *err) {
    feed->failure = *err;
    if (feed->failures++ == 0)
        feed->failing_since_ms = now_ms(feed);
    uint64_t pause_ms =
        feed->failures == 1 ? QUICK_RETRY_MS : (uint64_t)MIN_PAUSE_MS << KM_MIN(feed->failures - 2, 5U);
    feed->next_try_ms = now_ms(feed) + KM_MIN(pause_ms, MAX_PAUSE_MS);
}

static void on_answer(void *owner, km_keeper_answer *answer) {
    km_feed *feed = owner;
    km_error err;
    feed->is_asking = false;
    feed->answered_ms = now_ms(feed);
    km_timer_stop(feed->timer);
    if (km_failed(take_answer(feed, answer, &err)))
        note_failure(feed, &err);
    else
        feed->failures = 0;
    if (feed->stamp != 0 && (is_file(feed) || feed->failures == 1))
        km_timer_start(feed->timer, is_file(feed) ? WATCH_EVERY_MS : QUICK_RETRY_MS);
    km_queue_wake(&feed->waiting, loop_of(feed));
}

static void ask(km_feed *feed) {
    const km_run *run = feed->supply->run;
    const km_secret_spec *spec = feed->supply->spec;
    km_keeper_request request = {.ask = KM_ASK_PROXY_AUTH, .stamp = feed->stamp};
    if (spec == run->policy->judge.auth) {
        request.ask = KM_ASK_JUDGE_AUTH;
    } else if (spec != run->policy->upstream.proxy_auth) {
        request.ask = feed->source == &spec->from ? KM_ASK_SECRET : KM_ASK_REFRESH_TOKEN;
        request.index = (uint32_t)(spec - run->policy->secrets);
    }
    feed->is_asking = true;
    feed->asked_ms = now_ms(feed);
    km_timer_start(feed->timer, spec->timeout_ms + KEEPER_SLACK_MS);
    km_keeper_ask(run->edition->keeper, request, on_answer, feed);
}

static void on_timer(void *owner) {
    km_feed *feed = owner;
    if (!feed->is_asking) {
        ask(feed);
        return;
    }
    km_keeper_cancel(feed->supply->run->edition->keeper, feed);
    km_keeper_answer silence = {0};
    km_error_set(&silence.error, KM_E_SECRET_UNAVAILABLE, "its source timed out");
    on_answer(feed, &silence);
}

km_feed *km_feed_new(km_supply *supply, const km_source *source, km_take_fn *take) {
    km_feed *feed = KM_NEW(km_feed);
    *feed = (km_feed){.supply = supply, .source = source, .take = take, .expiry_ms = NEVER};
    feed->timer = km_timer_new(loop_of(feed), on_timer, feed);
    return feed;
}

void km_feed_free(km_feed *feed) {
    if (feed == NULL)
        return;
    km_keeper_cancel(feed->supply->run->edition->keeper, feed);
    km_timer_free(feed->timer);
    km_queue_wake(&feed->waiting, loop_of(feed));
    free(feed);
}

static km_flow wait_for_answer(km_feed *feed, km_waiter waiter) {
    km_queue_add(&feed->waiting, waiter.job);
    return KM_FLOW_WAIT;
}

static km_flow ask_and_wait(km_feed *feed, km_waiter waiter) {
    if (!feed->is_asking)
        ask(feed);
    return wait_for_answer(feed, waiter);
}

static km_flow refuse(const km_feed *feed, km_error *err) {
    if (feed->failures > 0)
        *err = feed->failure;
    else
        km_error_set(err, KM_E_SECRET_UNAVAILABLE, "it has expired, and its source has nothing newer");
    return KM_FLOW_REFUSE;
}

static km_flow await_file(km_feed *feed, km_waiter waiter, km_error *err) {
    uint64_t now = now_ms(feed);
    if (feed->is_asking &&
        (feed->answered_ms < waiter.since_ms || feed->asked_ms <= waiter.since_ms + LOOK_BURST_MS))
        return wait_for_answer(feed, waiter);
    if (!feed->is_asking && feed->asked_ms < waiter.since_ms && feed->look_debt_ms < now + LOOK_BURST_MS) {
        feed->look_debt_ms = KM_MAX(feed->look_debt_ms, now) + LOOK_EVERY_MS;
        return ask_and_wait(feed, waiter);
    }
    bool is_lost = feed->failures > 0 && now >= feed->failing_since_ms + FILE_GRACE_MS;
    return is_lost || now >= feed->expiry_ms ? refuse(feed, err) : KM_FLOW_NEXT;
}

/* While the command fails, a key that says when it expires is used until then, and another until `refresh`.
 */
static bool is_usable(const km_feed *feed) {
    uint64_t refresh_ms = feed->supply->spec->refresh_ms;
    if (feed->expiry_ms != NEVER || refresh_ms == 0 || feed->failures == 0)
        return now_ms(feed) < feed->expiry_ms;
    return now_ms(feed) < feed->taken_ms + refresh_ms;
}

static km_flow await_command(km_feed *feed, km_waiter waiter, km_error *err) {
    bool is_due = now_ms(feed) >= (feed->failures > 0 ? feed->next_try_ms : feed->due_ms);
    if (feed->answered_ms <= waiter.since_ms && (feed->is_asking || is_due))
        return ask_and_wait(feed, waiter);
    if (is_usable(feed))
        return KM_FLOW_NEXT;
    return feed->failures == 1 ? wait_for_answer(feed, waiter) : refuse(feed, err);
}

km_flow km_feed_await(km_feed *feed, km_waiter waiter, km_error *err) {
    if (feed->is_absent)
        return KM_FLOW_NEXT;
    if (feed->stamp == 0)
        return feed->failures > 0 ? refuse(feed, err) : ask_and_wait(feed, waiter);
    if (is_file(feed))
        return await_file(feed, waiter, err);
    if (feed->source->kind == KM_SOURCE_EXEC)
        return await_command(feed, waiter, err);
    return now_ms(feed) < feed->expiry_ms ? KM_FLOW_NEXT : refuse(feed, err);
}

bool km_feed_is_absent(const km_feed *feed) {
    return feed->is_absent;
}

bool km_feed_has_ordinary_file(const km_feed *feed) {
    return is_file(feed) && feed->stamp != KM_STAMP_FINAL;
}

void km_feed_expire_in(km_feed *feed, uint64_t ms) {
    feed->expiry_ms = now_ms(feed) + KM_MIN(ms, NEVER / 2);
}

/* The pause doubles while the 401s go on, since a sandbox can cause them and a command may prompt or cost. */
void km_feed_doubt(km_feed *feed, uint64_t since_ms) {
    uint64_t now = now_ms(feed);
    if (since_ms < feed->taken_ms || now < feed->next_doubt_ms)
        return;
    if (now >= feed->next_doubt_ms + MAX_DOUBT_PAUSE_MS)
        feed->doubt_pause_ms = 0;
    feed->doubt_pause_ms = KM_MIN(KM_MAX(2 * feed->doubt_pause_ms, 2 * MIN_PAUSE_MS), MAX_DOUBT_PAUSE_MS);
    feed->next_doubt_ms = now + feed->doubt_pause_ms;
    feed->due_ms = now;
}
