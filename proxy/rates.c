#include "proxy/rates.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "rules/amount.h"
#include "rules/conditions.h"
#include "rules/rate.h"
#include "rules/verdict.h"

#define uthash_fatal(message) km_out_of_memory()
#include <uthash.h>

enum { SWEEP_MS = 60000, SECOND_MS = 1000 };

typedef struct {
    UT_hash_handle hh;
    km_recent recent;
    uint64_t period_ms;
    size_t slots; /* that point to it */
    char key[];
} counter;

struct km_rates {
    pthread_mutex_t lock;
    counter *counters;
    uint64_t now_ms, swept_ms;
};

typedef struct {
    const km_rule *rule; /* only while the request is admitted: a reload may free it */
    counter *counter;
} claim;

struct km_rate_slot {
    uint64_t taken_ms;
    claim *claims;
    size_t count;
};

km_rates *km_rates_new(void) {
    km_rates *rates = KM_NEW(km_rates);
    pthread_mutex_init(&rates->lock, NULL);
    return rates;
}

static void sweep(km_rates *rates, bool is_last) {
    counter *each = rates->counters;
    HASH_CLEAR(hh, rates->counters);
    for (counter *next = NULL; each != NULL; each = next) {
        next = each->hh.next;
        if (is_last ||
            (each->slots == 0 && km_recent_is_stale(&each->recent, each->period_ms, rates->now_ms))) {
            km_recent_drop(&each->recent);
            free(each);
        } else {
            HASH_ADD_STR(rates->counters, key, each);
        }
    }
    rates->swept_ms = rates->now_ms;
}

void km_rates_free(km_rates *rates) {
    sweep(rates, true);
    pthread_mutex_destroy(&rates->lock);
    free(rates);
}

/* Each worker has the time at which its own turn began, so another's may be later. */
static void set_time(km_rates *rates, uint64_t now_ms) {
    rates->now_ms = KM_MAX(rates->now_ms, now_ms);
    if (rates->now_ms - rates->swept_ms >= SWEEP_MS)
        sweep(rates, false);
}

static counter *counter_of(km_rates *rates, const km_rate *rate) {
    counter *found = NULL;
    HASH_FIND(hh, rates->counters, rate->key.ptr, rate->key.len, found);
    if (found != NULL)
        return found;
    found = km_alloc(sizeof *found + rate->key.len + 1);
    memcpy(found->key, rate->key.ptr, rate->key.len);
    found->period_ms = rate->period_ms;
    HASH_ADD_STR(rates->counters, key, found);
    return found;
}

/* Finds each claim's counter. Returns the rule that has no room for longest, or NULL. */
static const km_rule *find_fullest(km_rates *rates, km_rate_slot *slot, uint64_t *longest_ms) {
    const km_rule *fullest = NULL;
    for (claim *each = slot->claims; each < slot->claims + slot->count; each++) {
        each->counter = counter_of(rates, each->rule->rate);
        uint64_t wait_ms = km_recent_wait_ms(&each->counter->recent, each->rule->rate, rates->now_ms);
        if (wait_ms > *longest_ms) {
            *longest_ms = wait_ms;
            fullest = each->rule;
        }
    }
    return fullest;
}

static void take(km_rates *rates, km_rate_slot *slot) {
    slot->taken_ms = rates->now_ms;
    for (claim *each = slot->claims; each < slot->claims + slot->count; each++) {
        each->counter->slots++;
        km_recent_add(&each->counter->recent, each->rule->rate, rates->now_ms);
    }
}

/* Rules that cover the same share a counter. The lowest alone claims it, since that sets how finely it
 * counts. */
static bool add_claim(const km_rule *rule, void *user) {
    km_rate_slot *slot = user;
    for (size_t i = 0; i < slot->count; i++) {
        const km_rate *claimed = slot->claims[i].rule->rate;
        if (!km_slice_eq(claimed->key, rule->rate->key))
            continue;
        if (rule->rate->count < claimed->count)
            slot->claims[i].rule = rule;
        return true;
    }
    slot->claims = km_resize(slot->claims, slot->count + 1, sizeof(claim));
    slot->claims[slot->count++] = (claim){.rule = rule};
    return true;
}

static void refuse(const km_task *task, const km_rule *rule, uint64_t wait_ms, km_verdict *out) {
    km_verdict_deny(out, KM_E_RATE_LIMITED, "%s has reached the rate of rule %s, %" PRIu64 " in %s",
                    task->title, rule->name, rule->rate->count,
                    km_amount_format(KM_AMOUNT_TIME, rule->rate->period_ms).text);
    km_verdict_set_rule(out, rule->name);
    out->retry_after_s = (uint32_t)((wait_ms + SECOND_MS - 1) / SECOND_MS);
}

bool km_rates_admit(km_rates *rates, const km_task *task, const km_request_facts *request, uint64_t now_ms,
                    km_rate_slot **slot, km_verdict *refusal) {
    km_rate_slot wanted = {0};
    km_conditions_visit(task, request, KM_CONDITION_RATE, add_claim, &wanted);
    if (wanted.count == 0)
        return true;
    uint64_t wait_ms = 0;
    pthread_mutex_lock(&rates->lock);
    set_time(rates, now_ms);
    const km_rule *fullest = find_fullest(rates, &wanted, &wait_ms);
    bool is_taken = fullest == NULL && slot != NULL;
    if (is_taken)
        take(rates, &wanted);
    pthread_mutex_unlock(&rates->lock);
    if (fullest != NULL)
        refuse(task, fullest, wait_ms, refusal);
    if (is_taken)
        *(*slot = KM_NEW(km_rate_slot)) = wanted;
    else
        free(wanted.claims);
    return fullest == NULL;
}

void km_rates_settle(km_rates *rates, km_rate_slot *slot, bool was_used) {
    pthread_mutex_lock(&rates->lock);
    for (claim *each = slot->claims; each < slot->claims + slot->count; each++) {
        each->counter->slots--;
        if (!was_used)
            km_recent_remove(&each->counter->recent, slot->taken_ms);
    }
    pthread_mutex_unlock(&rates->lock);
    free(slot->claims);
    free(slot);
}
