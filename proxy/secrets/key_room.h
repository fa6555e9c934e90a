/* How much locked memory a run's keys need. The vault ends the process when it is full, so under `serve` a
 * value is taken only if the run's share has room for all that will be made of it. */
#pragma once

#include "proxy/secrets/keyring.h"
#include "proxy/wire/commons.h"

/* For the keys of its CA and its leaves, and a token's mask. */
enum { KM_KEYLESS_RUN_BYTES = 1536 };

/* Before the keyring gets `values`, of which any may be NULL. One that it has already needs no room. */
KM_RESULT km_keyring_claim_room(const km_keyring *keyring, km_stake *room, km_secret *const *values,
                                size_t count, km_error *err);
