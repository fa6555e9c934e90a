#include "proxy/secrets/keyring.h"

#include <stdlib.h>

#include "base/memory.h"

void km_keyring_add(km_keyring *keyring, const km_secret_spec *spec, km_secret *real, const km_seed *seed,
                    km_mask *mask) {
    km_key key = {spec, real, km_slice_of(km_fake_make(seed, spec->name, km_secret_describe(real)))};
    km_secret_mask(real, spec->name, mask);
    km_mask_add(mask, spec->name, key.fake);
    keyring->keys = km_resize(keyring->keys, keyring->count + 1, sizeof key);
    keyring->keys[keyring->count++] = key;
}

void km_keyring_drop(km_keyring *keyring) {
    for (size_t i = 0; i < keyring->count; i++) {
        km_secret_free(keyring->keys[i].real);
        free((void *)keyring->keys[i].fake.ptr);
    }
    free(keyring->keys);
    *keyring = (km_keyring){0};
}

const km_key *km_keyring_find_fake(const km_keyring *keyring, km_slice text) {
    for (size_t i = 0; i < keyring->count; i++)
        if (km_slice_eq(keyring->keys[i].fake, text))
            return &keyring->keys[i];
    return NULL;
}

const km_key *km_keyring_find_real(const km_keyring *keyring, km_slice text) {
    for (size_t i = 0; i < keyring->count; i++)
        if (km_secret_is_in(keyring->keys[i].real, text))
            return &keyring->keys[i];
    return NULL;
}
