/* The supply of `type: oauth2`. A token is minted when a request first needs it, and renewed by its schedule.
 */
#include <time.h>

#include "base/memory.h"
#include "proxy/tokens/minter.h"
#include "proxy/tokens/schedule.h"

enum { JUST_MS = 1000 };

typedef struct {
    km_minter minter;
    km_key *key;
    km_schedule schedule;
    bool is_renewing;
    uint64_t asked_ms;    /* by the schedule's clock */
    uint64_t answered_ms; /* of the latest attempt, and */
    uint64_t got_ms;      /* of the present token, by the loop's */
    km_error failure;     /* of the latest attempt */
    km_queue waiting;
} oauth2;

/* Unlike the loop's clock, this one runs while the machine sleeps, as a token's life does. */
static uint64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

static oauth2 *oauth2_of(const km_supply *supply) {
    return KM_OWNER(supply, oauth2, minter.supply);
}

static void on_minted(km_minter *minter, km_grant *grant, const km_error *failure) {
    oauth2 *self = oauth2_of(&minter->supply);
    km_loop *loop = &minter->supply.run->worker->loop;
    self->is_renewing = false;
    self->answered_ms = km_loop_now_ms(loop);
    if (grant != NULL) {
        km_supply_renew(&minter->supply, self->key, grant->access_token);
        grant->access_token = NULL;
        km_schedule_got(&self->schedule, self->asked_ms, grant->lifetime_ms, now_ms());
        self->got_ms = self->answered_ms;
        self->failure.code = KM_E_NONE;
    } else {
        km_schedule_failed(&self->schedule, minter->retry_after_ms, now_ms());
        self->failure = *failure;
    }
    km_queue_wake(&self->waiting, loop);
}

static km_flow load(km_supply *supply, km_waiter waiter, km_error *err) {
    oauth2 *self = oauth2_of(supply);
    km_flow flow = km_minter_load(&self->minter, waiter, err);
    if (flow != KM_FLOW_NEXT || km_minter_is_absent(&self->minter))
        return flow;
    const km_secret_spec *spec = supply->spec;
    km_keyring *keyring = &supply->run->keyring;
    /* The sandbox gets its fake before there is a token whose shape that could take. */
    KM_AUTO(km_free_drop) char *fake = km_fake_make(keyring->seed, spec->name, KM_PLAIN_SHAPE);
    self->key = km_keyring_add_fake(keyring, spec, spec->name, spec->variables.items[0], km_slice_of(fake));
    self->minter.on_minted = on_minted;
    return KM_FLOW_NEXT;
}

/* A request waits for one attempt at most, and takes its token however short that one's life. */
static km_token_advice advise(const oauth2 *self, km_waiter waiter) {
    bool has_just_waited =
        self->answered_ms >= waiter.since_ms &&
        km_loop_now_ms(&self->minter.supply.run->worker->loop) - self->answered_ms < JUST_MS;
    if (!has_just_waited)
        return km_schedule_advise(&self->schedule, now_ms());
    bool has_token = self->failure.code == KM_E_NONE || km_schedule_has_token(&self->schedule, now_ms());
    return has_token ? KM_TOKEN_USE : KM_TOKEN_NONE;
}

static km_flow ready(km_supply *supply, const km_key *key, km_waiter waiter, km_error *err) {
    (void)key;
    oauth2 *self = oauth2_of(supply);
    km_token_advice advice = advise(self, waiter);
    if (advice == KM_TOKEN_NONE) {
        *err = self->failure;
        return KM_FLOW_REFUSE;
    }
    if (advice != KM_TOKEN_USE && !self->is_renewing) {
        self->is_renewing = true;
        self->asked_ms = now_ms();
        km_minter_start(&self->minter);
    }
    if (advice != KM_TOKEN_RENEW_FIRST)
        return KM_FLOW_NEXT;
    km_queue_add(&self->waiting, waiter.job);
    return KM_FLOW_WAIT;
}

/* A request from before the present token may have carried the one before. */
static void on_rejected(km_supply *supply, const km_key *key, uint64_t since_ms) {
    (void)key;
    oauth2 *self = oauth2_of(supply);
    if (since_ms >= self->got_ms)
        self->schedule.is_rejected = true;
}

static bool is_busy(const km_supply *supply) {
    return km_minter_is_busy(&oauth2_of(supply)->minter);
}

static void drop(km_supply *supply) {
    km_minter_drop(&oauth2_of(supply)->minter);
}

const km_supply_ops km_oauth2_supply = {.size = sizeof(oauth2),
                                        .load = load,
                                        .ready = ready,
                                        .on_rejected = on_rejected,
                                        .is_busy = is_busy,
                                        .drop = drop};
