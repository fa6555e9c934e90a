/* A run's keys, each with its fake, and every real value that must never get into the sandbox. */
#pragma once

#include "proxy/secrets/shapes.h"
#include "rules/policy.h"

/* How many of a key's earlier values stay on the list. */
enum { KM_KEY_MAX_FORMER = 8 };

/* It stays at its address until the keyring is dropped. */
typedef struct {
    const km_secret_spec *spec;
    char *name;           /* in the log; no two keys of a run share one */
    const char *variable; /* that holds the fake inside, or NULL */
    km_secret *real;      /* NULL until it has a value; valid until it is renewed */
    km_slice fake;        /* NUL-terminated */
} km_key;

typedef struct {
    const km_secret_spec *spec;
    km_secret *real;
    km_slice fake;
    const km_key *key; /* whose value it is, or was */
} km_concealed;

/* Its owner sets the first three members. */
typedef struct {
    const km_seed *seed;
    km_mask *mask;   /* gets every value and fake; may be NULL */
    km_slice shapes; /* that fakes take in place of their keys'; may be empty */

    km_key **keys; /* whose fakes are swapped */
    size_t count;
    km_key **extras; /* whose fakes never are */
    size_t extra_count;

    /* The present and former values of both, oldest first. Nothing of it outlasts a change of `version`. */
    km_concealed *concealed;
    size_t concealed_count;
    uint64_t version;
} km_keyring;

/* The shape for the fake of a key of this name. Its prefix may be kept in `room`. */
km_secret_shape km_keyring_shape(const km_keyring *keyring, const char *name, const km_secret *real,
                                 km_prefix *room);
/* Takes over `real`, and makes a fake of that shape. `name` is copied; `variable` must last. */
km_key *km_keyring_add(km_keyring *keyring, const km_secret_spec *spec, const char *name,
                       const char *variable, km_secret *real);
/* A key with a copy of the given fake, and no value until it is renewed. */
km_key *km_keyring_add_fake(km_keyring *keyring, const km_secret_spec *spec, const char *name,
                            const char *variable, km_slice fake);
/* Takes over `real` as the key's value, under the same fake. False if it is the value that it had. */
bool km_keyring_renew(km_keyring *keyring, km_key *key, km_secret *real);
/* Takes over a value that only keymoat itself may use. A name that was given before is renewed. */
km_key *km_keyring_conceal(km_keyring *keyring, const km_secret_spec *spec, const char *name,
                           km_secret *real);
/* Such an extra with a copy of the given fake, and no value until it is renewed. */
km_key *km_keyring_conceal_as(km_keyring *keyring, const km_secret_spec *spec, const char *name,
                              km_slice fake);
void km_keyring_drop(km_keyring *keyring);

/* The key whose fake is the whole of `text`, or NULL. Never an extra. */
const km_key *km_keyring_find_fake(const km_keyring *keyring, km_slice text);
/* A key or extra of which a value, present or former, is anywhere in `text`; or NULL. */
const km_key *km_keyring_find_real(const km_keyring *keyring, km_slice text);
/* The key or extra of which this is or was the value, or NULL. */
const km_key *km_keyring_find_value(const km_keyring *keyring, const km_secret *value);
