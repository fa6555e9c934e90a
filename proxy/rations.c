#include "proxy/rations.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/vault.h"
#include "proxy/secrets/key_room.h"

enum {
    MIN_SOCKETS = 16,
    /* Beside its inlets: its control socket, its resolver's, one for a request of keymoat's own, and the line
     * to the keeper of the policy that it began with. */
    OTHER_DESCRIPTORS = KM_MAX_INLETS + 4,
    RUN_MINIMUM = MIN_SOCKETS + OTHER_DESCRIPTORS,
    MIN_TLS_KEY_BYTES = MIN_SOCKETS * KM_TLS_KEY_BYTES,
    MAX_DOOR_SOCKETS = 1024,
    METRICS_SOCKETS = 64,
    MIN_SEATS = 16,
    MAX_SEATS = 4096,
};
#define MESSAGE_BYTES KM_MIB(256)

struct km_rations {
    km_commons descriptors, locked_memory, tls_keys, seats, message_room;
};

size_t km_door_sockets(size_t descriptors) {
    return KM_MIN(descriptors / 16, MAX_DOOR_SOCKETS);
}

static size_t kept_for_doors(size_t descriptors, const km_doors *doors) {
    size_t open_to_all = (size_t)(doors->sockets[KM_DOOR_PROXY] >= 0) + (doors->sockets[KM_DOOR_RETURN] >= 0);
    return open_to_all * km_door_sockets(descriptors) +
           (doors->sockets[KM_DOOR_METRICS] >= 0 ? METRICS_SOCKETS : 0);
}

KM_RESULT km_rations_new(size_t descriptors, const km_doors *doors, km_rations **out, km_error *err) {
    size_t seats = KM_MIN(KM_MAX(descriptors / 32, MIN_SEATS), MAX_SEATS);
    size_t kept = seats + kept_for_doors(descriptors, doors);
    if (descriptors < kept + RUN_MINIMUM)
        return km_fail(err, KM_E_SYSTEM, "the server has too few descriptors for a run; raise 'ulimit -n'");
    km_rations *rations = *out = KM_NEW(km_rations);
    km_commons_open(&rations->descriptors, descriptors - kept);
    /* The rest is for keys on their way in, for the server's own, and for gaps too small to use. */
    km_commons_open(&rations->locked_memory, km_vault_size() * 5 / 8);
    km_commons_open(&rations->tls_keys, km_vault_size() / 4); /* apart, so that no flood stops a renewal */
    km_commons_open(&rations->seats, seats);
    km_commons_open(&rations->message_room, MESSAGE_BYTES);
    return KM_OK;
}

void km_rations_free(km_rations *rations) {
    if (rations == NULL)
        return;
    km_commons_close(&rations->descriptors);
    km_commons_close(&rations->locked_memory);
    km_commons_close(&rations->tls_keys);
    km_commons_close(&rations->seats);
    km_commons_close(&rations->message_room);
    free(rations);
}

static KM_RESULT explain(km_stake_outcome outcome, const char *what, const char *limit, km_error *err) {
    if (outcome == KM_STAKE_GRANTED)
        return KM_OK;
    return km_fail(err, KM_E_RATE_LIMITED,
                   outcome == KM_STAKE_USER_IS_FULL
                       ? "this user's runs have their full share of the server's %s; wait for one to end, or "
                         "raise the server's 'ulimit %s'"
                       : "the server has no %s left for another run; wait for one to end, or raise the "
                         "server's 'ulimit %s'",
                   what, limit);
}

KM_RESULT km_rations_admit_run(km_rations *rations, uid_t user, km_share *share, km_stake *locked_memory,
                               km_error *err) {
    if (rations == NULL)
        return KM_OK;
    share->other_descriptors = OTHER_DESCRIPTORS;
    KM_TRY(explain(km_stake_open(&share->descriptors, &rations->descriptors, user, RUN_MINIMUM),
                   "descriptors", "-n", err));
    KM_TRY(explain(km_stake_open(&share->tls_keys, &rations->tls_keys, user, MIN_TLS_KEY_BYTES),
                   "locked memory", "-l", err));
    return explain(km_stake_open(locked_memory, &rations->locked_memory, user, KM_KEYLESS_RUN_BYTES),
                   "locked memory", "-l", err);
}

KM_RESULT km_rations_admit_caller(km_rations *rations, uid_t user, km_stake *seat, km_error *err) {
    if (rations == NULL || km_stake_open(seat, &rations->seats, user, 1) == KM_STAKE_GRANTED)
        return KM_OK;
    return km_fail(err, KM_E_RATE_LIMITED,
                   "this user has its full share of control connections without a run; close some");
}

void km_rations_lend_message_room(km_rations *rations, uid_t user, km_stake *room) {
    if (rations != NULL)
        km_stake_open(room, &rations->message_room, user, 0);
}
