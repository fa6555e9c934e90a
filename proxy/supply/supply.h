/* A supply keeps one secret's keys on a run's keyring, from launch to end. The secret's `type` chooses how.
 */
#pragma once

#include "proxy/keeper/reading.h"
#include "proxy/route.h"

typedef struct km_supply km_supply;

/* Who needs a key, and since when by the loop's clock: what was read since then is new enough. */
typedef struct {
    km_job *job;
    uint64_t since_ms;
} km_waiter;

/* `load` and `ready` are called as stages are: after KM_FLOW_WAIT again, once they have had the job run. With
 * KM_FLOW_REFUSE, `err` has the cause, before which the caller puts the secret's name. A job that waits in a
 * km_queue of the supply may be cancelled at any time. */
typedef struct {
    /* Of the type's own struct, whose first member is a km_supply. It starts zeroed, but for that member. */
    size_t size;
    /* At launch: adds the keys and extras to the keyring. There may be none, or ones with no value yet. */
    km_flow (*load)(km_supply *supply, km_waiter waiter, km_error *err);
    /* Before each request that uses `key`. After KM_FLOW_NEXT the key has a value. */
    km_flow (*ready)(km_supply *supply, const km_key *key, km_waiter waiter, km_error *err);
    /* The origin answered 401 to a request that began at `since_ms`. A sandbox can bring that about at will.
     */
    void (*on_rejected)(km_supply *supply, const km_key *key, uint64_t since_ms);
    /* As the run stops, after its exchanges and before its pool and resolver; also if `load` never ended. */
    void (*drop)(km_supply *supply);
    /* May be NULL. While it is true, which is never for long, `drop` and the run's last record wait. */
    bool (*is_busy)(const km_supply *supply);
} km_supply_ops;

struct km_supply {
    const km_supply_ops *ops;
    km_run *run;
    const km_secret_spec *spec;
    km_supply *next;
};

/* Each has a row in supply.c. */
extern const km_supply_ops km_plain_supply, km_aws_supply, km_oauth2_supply, km_login_supply,
    km_proxy_auth_supply;

/* The run owns it. */
KM_RESULT km_supply_open(km_run *run, const km_secret_spec *spec, km_supply **out, km_error *err);
/* NULL once it is closed. */
km_supply *km_supply_of(const km_run *run, const km_secret_spec *spec);
/* False if a busy one is left, to be closed by a later call. */
bool km_supplies_close(km_run *run);

/* As its `ready`, for any key of the spec; a refusal is written to the verdict. */
km_flow km_supply_await(km_run *run, const km_secret_spec *spec, const km_key *key, km_waiter waiter,
                        km_verdict *verdict);
/* km_keyring_renew, with a record of the new fingerprint. */
bool km_supply_renew(km_supply *supply, km_key *key, km_secret *real);
/* Takes and conceals the keys after the first in a reading of `source`. `extras` is NULL, or gets each at its
 * item's index. */
void km_supply_conceal_others(km_supply *supply, const km_source *source, km_reading *reading,
                              km_key **extras);
/* Before new values, of which any may be NULL, go into the run's keyring. */
KM_RESULT km_supply_claim_room(km_supply *supply, km_secret *const *values, size_t count, km_error *err);
