#include "proxy/secrets/key_room.h"

#include "base/vault.h"

/* A value is searched for as it is and as forms have it, and in both kinds of Base64 at three alignments. */
enum { PLAIN_NEEDLES = 2, BASE64_NEEDLES = 6, MAX_HEADER_BYTES = 32, MIN_FAKE_BYTES = 96 };

static size_t held_bytes(const km_secret *value) {
    size_t len = km_secret_describe(value).len;
    return km_vault_cost(sizeof len + len) + PLAIN_NEEDLES * km_vault_cost(len) +
           BASE64_NEEDLES * km_vault_cost(len * 4 / 3 + 1);
}

/* Its own mask, and its fake's. */
static size_t mask_bytes(const km_secret *value) {
    return 2 * km_vault_cost(MAX_HEADER_BYTES + KM_MAX(km_secret_describe(value).len, MIN_FAKE_BYTES));
}

KM_RESULT km_keyring_claim_room(const km_keyring *keyring, km_stake *room, km_secret *const *values,
                                size_t count, km_error *err) {
    size_t needed = 0;
    for (size_t i = 0; room->commons != NULL && i < count; i++)
        if (values[i] != NULL && km_keyring_find_value(keyring, values[i]) == NULL)
            needed += held_bytes(values[i]) + mask_bytes(values[i]);
    if (needed == 0)
        return KM_OK;
    needed += KM_KEYLESS_RUN_BYTES + km_mask_vault_bytes(keyring->mask);
    for (size_t i = 0; i < keyring->concealed_count; i++)
        needed += held_bytes(keyring->concealed[i].real);
    if (!km_stake_try_hold(room, needed))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE,
                       "this run's keys would need %zu KiB of the server's locked memory, which is more than "
                       "its share; raise the server's 'ulimit -l'",
                       (needed + 1023) / 1024);
    return KM_OK;
}
