#include <openssl/crypto.h>

#include "base/vault.h"
#include "proxy/scrub/needles.h"
#include "proxy/secrets/key_room.h"
#include "tests/unit/base/rig.h"

/* Its bytes call for every variant that is searched for. */
static km_secret *make_value(size_t len, char version) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_buffer_add_byte(&text, version);
    while (km_buffer_len(&text) < len - 1)
        km_buffer_add_byte(&text, "? ?~~~?"[km_buffer_len(&text) % 7]);
    km_buffer_add_byte(&text, '?');
    km_secret *value = NULL;
    km_error err;
    assert_false(km_failed(km_secret_new(km_buffer_slice(&text), &value, &err)));
    return value;
}

static size_t used_with_needles(const km_keyring *keyring) {
    km_needles *needles = km_needles_new();
    for (size_t i = 0; i < keyring->concealed_count; i++)
        km_needles_add(needles, "KEY", keyring->concealed[i].real, keyring->concealed[i].fake);
    size_t used = CRYPTO_secure_used();
    km_needles_free(needles);
    return used;
}

static void check_rotations(km_commons *commons, size_t len) {
    static const km_secret_spec spec = {.name = "KEY"};
    km_keyring keyring = {.seed = &(km_seed){{0}}, .mask = km_mask_new()};
    km_stake room = {0};
    km_stake_open(&room, commons, 0, 0);
    size_t before = CRYPTO_secure_used();
    for (int version = 0; version < KM_KEY_MAX_FORMER + 3; version++) {
        km_secret *value = make_value(len, (char)('a' + version));
        km_error err;
        assert_false(km_failed(km_keyring_claim_room(&keyring, &room, &value, 1, &err)));
        km_keyring_conceal(&keyring, &spec, "KEY", value);
        size_t claimed = room.borrowed - KM_KEYLESS_RUN_BYTES;
        assert_in_range(used_with_needles(&keyring) - before, claimed / 4, claimed);
    }
    km_stake_close(&room);
    km_mask_free(keyring.mask);
    km_keyring_drop(&keyring);
}

static void a_claim_covers_all_that_is_made_of_a_key(void **state) {
    (void)state;
    static const size_t lengths[] = {8, 48, 49, 57, 96, 97, 108, 225, 768, 769, 1024};
    km_error err;
    assert_false(km_failed(km_vault_open(KM_MIB(1), &err)));
    km_commons commons;
    km_commons_open(&commons, km_vault_size());
    for (size_t i = 0; i < KM_COUNT(lengths); i++)
        check_rotations(&commons, lengths[i]);
    km_commons_close(&commons);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_claim_covers_all_that_is_made_of_a_key)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
