#include "proxy/secrets/keyring.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#include "base/memory.h"

static bool are_equal(const km_secret *a, const km_secret *b) {
    KM_AUTO(km_buffer_drop) km_buffer first = {0};
    KM_AUTO(km_buffer_drop) km_buffer second = {0};
    km_secret_emit(a, &first);
    km_secret_emit(b, &second);
    size_t len = km_buffer_len(&first);
    return len == km_buffer_len(&second) && CRYPTO_memcmp(first.data, second.data, len) == 0;
}

static km_key *append_key(km_keyring *keyring, km_key ***list, size_t *count, km_key made) {
    km_key *key = KM_NEW(km_key);
    *key = made;
    if (keyring->mask != NULL)
        km_mask_add(keyring->mask, key->spec->name, key->fake);
    *list = km_resize(*list, *count + 1, sizeof(km_key *));
    (*list)[(*count)++] = key;
    return key;
}

km_key *km_keyring_add_fake(km_keyring *keyring, const km_secret_spec *spec, const char *name,
                            const char *variable, km_slice fake) {
    return append_key(keyring, &keyring->keys, &keyring->count,
                      (km_key){spec, km_strdup(name), variable, NULL, km_slice_of(km_slice_dup(fake))});
}

km_key *km_keyring_conceal_as(km_keyring *keyring, const km_secret_spec *spec, const char *name,
                              km_slice fake) {
    return append_key(keyring, &keyring->extras, &keyring->extra_count,
                      (km_key){spec, km_strdup(name), NULL, NULL, km_slice_of(km_slice_dup(fake))});
}

km_secret_shape km_keyring_shape(const km_keyring *keyring, const char *name, const km_secret *real,
                                 km_prefix *room) {
    km_secret_shape shape = km_secret_describe(real);
    km_shapes_find(keyring->shapes, name, &shape, room);
    return shape;
}

km_key *km_keyring_add(km_keyring *keyring, const km_secret_spec *spec, const char *name,
                       const char *variable, km_secret *real) {
    km_prefix room;
    KM_AUTO(km_free_drop)
    char *fake = km_fake_make(keyring->seed, name, km_keyring_shape(keyring, name, real, &room));
    km_key *key = km_keyring_add_fake(keyring, spec, name, variable, km_slice_of(fake));
    km_keyring_renew(keyring, key, real);
    return key;
}

km_key *km_keyring_conceal(km_keyring *keyring, const km_secret_spec *spec, const char *name,
                           km_secret *real) {
    km_key *key = NULL;
    for (size_t i = 0; i < keyring->extra_count; i++)
        if (keyring->extras[i]->spec == spec && strcmp(keyring->extras[i]->name, name) == 0)
            key = keyring->extras[i];
    if (key == NULL) {
        KM_AUTO(km_free_drop) char *fake = km_fake_make(keyring->seed, name, km_secret_describe(real));
        key = km_keyring_conceal_as(keyring, spec, name, km_slice_of(fake));
    }
    km_keyring_renew(keyring, key, real);
    return key;
}

/* Makes room for `real` among the key's values: an earlier copy of it goes, or else the oldest of too many.
 * True if there was such a copy. */
static bool make_room(km_keyring *keyring, const km_key *key, const km_secret *real) {
    bool was_known = false;
    size_t values = 0;
    for (size_t i = keyring->concealed_count; i-- > 0;) {
        km_concealed *entry = &keyring->concealed[i];
        if (entry->key != key)
            continue;
        bool is_copy = are_equal(entry->real, real);
        was_known |= is_copy;
        if (!is_copy && ++values <= KM_KEY_MAX_FORMER)
            continue;
        if (!is_copy && keyring->mask != NULL) /* or the vault would fill up in a long run */
            km_secret_unmask(entry->real, keyring->mask);
        km_secret_free(entry->real);
        memmove(entry, entry + 1, (--keyring->concealed_count - i) * sizeof *entry);
    }
    return was_known;
}

bool km_keyring_renew(km_keyring *keyring, km_key *key, km_secret *real) {
    if (key->real != NULL && are_equal(key->real, real)) {
        km_secret_free(real);
        return false;
    }
    if (!make_room(keyring, key, real) && keyring->mask != NULL)
        km_secret_mask(real, key->spec->name, keyring->mask);
    keyring->concealed = km_resize(keyring->concealed, keyring->concealed_count + 1, sizeof(km_concealed));
    keyring->concealed[keyring->concealed_count++] = (km_concealed){key->spec, real, key->fake, key};
    key->real = real;
    keyring->version++;
    return true;
}

static void free_keys(km_key **keys, size_t count) {
    for (size_t i = 0; i < count; i++) {
        free(keys[i]->name);
        free((void *)keys[i]->fake.ptr);
        free(keys[i]);
    }
    free(keys);
}

void km_keyring_drop(km_keyring *keyring) {
    for (size_t i = 0; i < keyring->concealed_count; i++)
        km_secret_free(keyring->concealed[i].real);
    free(keyring->concealed);
    free_keys(keyring->keys, keyring->count);
    free_keys(keyring->extras, keyring->extra_count);
    *keyring = (km_keyring){0};
}

const km_key *km_keyring_find_fake(const km_keyring *keyring, km_slice text) {
    for (size_t i = 0; i < keyring->count; i++)
        if (km_slice_eq(keyring->keys[i]->fake, text))
            return keyring->keys[i];
    return NULL;
}

const km_key *km_keyring_find_real(const km_keyring *keyring, km_slice text) {
    for (size_t i = 0; i < keyring->concealed_count; i++)
        if (km_secret_is_in(keyring->concealed[i].real, text))
            return keyring->concealed[i].key;
    return NULL;
}

const km_key *km_keyring_find_value(const km_keyring *keyring, const km_secret *value) {
    for (size_t i = 0; i < keyring->concealed_count; i++)
        if (are_equal(keyring->concealed[i].real, value))
            return keyring->concealed[i].key;
    return NULL;
}
