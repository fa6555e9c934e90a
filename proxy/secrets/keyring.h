/* A run's secrets, each with its real key and its fake. All zeroes is an empty one. */
#pragma once

#include "proxy/secrets/fake.h"
#include "rules/policy.h"

typedef struct {
    const km_secret_spec *spec;
    km_secret *real;
    km_slice fake; /* NUL-terminated */
} km_key;

typedef struct {
    km_key *keys;
    size_t count;
} km_keyring;

/* Takes over `real`, and adds it and its fake to `mask`. */
void km_keyring_add(km_keyring *keyring, const km_secret_spec *spec, km_secret *real, const km_seed *seed,
                    km_mask *mask);
void km_keyring_drop(km_keyring *keyring);

/* The key whose fake is the whole of `text`, or NULL. */
const km_key *km_keyring_find_fake(const km_keyring *keyring, km_slice text);
/* A key whose real value is anywhere in `text`, or NULL. */
const km_key *km_keyring_find_real(const km_keyring *keyring, km_slice text);
