#include "proxy/wire/commons.h"

#include <stdint.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/memory.h"

#define uthash_fatal(message) km_out_of_memory()
#include <uthash.h>

typedef struct km_tenant {
    uid_t user;
    size_t stakes;
    km_holdings own;
    UT_hash_handle hh;
} km_tenant;

void km_commons_open(km_commons *commons, size_t size) {
    *commons = (km_commons){.size = size};
    pthread_mutex_init(&commons->lock, NULL);
}

void km_commons_close(km_commons *commons) {
    pthread_mutex_destroy(&commons->lock);
}

static size_t left_of(size_t whole, size_t taken) {
    return whole - KM_MIN(taken, whole);
}

static size_t total_of(km_holdings holdings) {
    return holdings.minimums + holdings.borrowed;
}

static km_stake_outcome judge_newcomer(const km_commons *commons, const km_tenant *tenant, size_t minimum) {
    size_t own = tenant != NULL ? total_of(tenant->own) : 0;
    size_t left_by_others = left_of(commons->size, total_of(commons->all) - own);
    if (minimum == 0)
        return KM_STAKE_GRANTED;
    if (own + minimum > left_by_others)
        return KM_STAKE_ALL_TAKEN;
    return own == 0 || own + minimum <= left_by_others * 7 / 8 ? KM_STAKE_GRANTED : KM_STAKE_USER_IS_FULL;
}

static km_tenant *add_tenant(km_commons *commons, uid_t user) {
    km_tenant *tenant = KM_NEW(km_tenant);
    tenant->user = user;
    HASH_ADD(hh, commons->tenants, user, sizeof user, tenant);
    return tenant;
}

km_stake_outcome km_stake_open(km_stake *stake, km_commons *commons, uid_t user, size_t minimum) {
    pthread_mutex_lock(&commons->lock);
    km_tenant *tenant = NULL;
    HASH_FIND(hh, commons->tenants, &user, sizeof user, tenant);
    km_stake_outcome outcome = judge_newcomer(commons, tenant, minimum);
    if (outcome == KM_STAKE_GRANTED) {
        *stake = (km_stake){commons, tenant != NULL ? tenant : add_tenant(commons, user), minimum, 0};
        stake->tenant->stakes++;
        stake->tenant->own.minimums += minimum;
        commons->all.minimums += minimum;
    }
    pthread_mutex_unlock(&commons->lock);
    return outcome;
}

static void set_borrowed(km_stake *stake, size_t borrowed) {
    stake->tenant->own.borrowed = stake->tenant->own.borrowed - stake->borrowed + borrowed;
    stake->commons->all.borrowed = stake->commons->all.borrowed - stake->borrowed + borrowed;
    stake->borrowed = borrowed;
}

void km_stake_close(km_stake *stake) {
    km_commons *commons = stake->commons;
    if (commons == NULL)
        return;
    pthread_mutex_lock(&commons->lock);
    set_borrowed(stake, 0);
    commons->all.minimums -= stake->minimum;
    stake->tenant->own.minimums -= stake->minimum;
    if (--stake->tenant->stakes == 0) {
        HASH_DEL(commons->tenants, stake->tenant);
        free(stake->tenant);
    }
    pthread_mutex_unlock(&commons->lock);
    *stake = (km_stake){0};
}

static size_t credit_of(const km_stake *stake) {
    const km_holdings *all = &stake->commons->all;
    const km_holdings *own = &stake->tenant->own;
    size_t for_all = left_of(stake->commons->size, all->minimums) * 3 / 4;
    size_t for_user = left_of(for_all, all->borrowed - own->borrowed) * 3 / 4;
    return left_of(for_user, own->borrowed - stake->borrowed) / 2;
}

size_t km_stake_limit(const km_stake *stake) {
    if (stake->commons == NULL)
        return SIZE_MAX;
    pthread_mutex_lock(&stake->commons->lock);
    size_t credit = credit_of(stake);
    pthread_mutex_unlock(&stake->commons->lock);
    return stake->minimum + credit;
}

static bool change(km_stake *stake, size_t amount, bool minds_limit) {
    size_t borrowed = left_of(amount, stake->minimum);
    if (stake->commons == NULL || borrowed == stake->borrowed)
        return true;
    pthread_mutex_lock(&stake->commons->lock);
    bool may = !minds_limit || borrowed < stake->borrowed || borrowed <= credit_of(stake);
    if (may)
        set_borrowed(stake, borrowed);
    pthread_mutex_unlock(&stake->commons->lock);
    return may;
}

void km_stake_hold(km_stake *stake, size_t amount) {
    change(stake, amount, false);
}

bool km_stake_try_hold(km_stake *stake, size_t amount) {
    return change(stake, amount, true);
}
