/* Something scarce that a server's tenants share, such as descriptors, and the rule by which they share it.
 *
 * A holder has a minimum that is its own, used or not. Beyond that it borrows, and only a part of what is
 * left: so each further borrower finds something, and so does a newcomer. Any thread may use a commons. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    size_t minimums, borrowed;
} km_holdings;

typedef struct {
    pthread_mutex_t lock;
    size_t size;
    km_holdings all;
    struct km_tenant *tenants;
} km_commons;

/* One holder's part, for one thread. All zeroes is a part of nothing, which has no limit. */
typedef struct {
    km_commons *commons;
    struct km_tenant *tenant;
    size_t minimum, borrowed;
} km_stake;

typedef enum { KM_STAKE_GRANTED, KM_STAKE_USER_IS_FULL, KM_STAKE_ALL_TAKEN } km_stake_outcome;

void km_commons_open(km_commons *commons, size_t size);
/* Once no stake is open. */
void km_commons_close(km_commons *commons);

/* A user's stakes together get up to 7/8 of what other users have left. */
km_stake_outcome km_stake_open(km_stake *stake, km_commons *commons, uid_t user, size_t minimum);
/* Does nothing to one that isn't open. */
void km_stake_close(km_stake *stake);

/* How much it may hold as things stand: never less than its minimum, but maybe less than it holds.
 * Of all that is nobody's minimum, 3/4 is lent. A user may borrow 3/4 of what other users have left of that,
 * and a stake half of what its user's other stakes have left. */
size_t km_stake_limit(const km_stake *stake);
/* Notes what it holds, within its limit or not. */
void km_stake_hold(km_stake *stake, size_t amount);
/* The same, unless that is more than it holds and past its limit. */
bool km_stake_try_hold(km_stake *stake, size_t amount);
