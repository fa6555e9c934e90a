#include "base/memory.h"
#include "proxy/secrets/base64.h"
#include "proxy/secrets/swap.h"
#include "tests/unit/base/rig.h"

#define FIELD(name, value) ((km_field){KM_SLICE(name), km_slice_of(value), false})

static const km_seed seed = {{1}};

static km_secret *secret_of(km_slice saved) {
    km_secret *secret = NULL;
    km_error err;
    if (km_failed(km_secret_new(saved, &secret, &err)))
        fail_msg("%s", err.reason);
    return secret;
}

static char *fake_of(const char *key) {
    km_secret *secret = secret_of(km_slice_of(key));
    char *fake = km_fake_make(&seed, "KEY", km_secret_describe(secret));
    km_secret_free(secret);
    return fake;
}

TEST(a_key_is_the_same_however_it_was_saved) {
    static const km_slice saved[] = {
        KM_SLICE_INIT("key"), KM_SLICE_INIT(" \tkey\r\n\n"), KM_SLICE_INIT("\xef\xbb\xbfkey\n"),
        KM_SLICE_INIT("\xff\xfek\0e\0y\0\r\0\n\0"), KM_SLICE_INIT("\xfe\xff\0k\0e\0y")};
    for (size_t i = 0; i < KM_COUNT(saved); i++) {
        km_secret *secret = secret_of(saved[i]);
        KM_AUTO(km_buffer_drop) km_buffer out = {0};
        km_secret_emit(secret, &out);
        assert_slice(km_buffer_slice(&out), "key");
        assert_true(out.is_sensitive);
        km_secret_free(secret);
    }
}

TEST(a_key_that_no_header_can_carry_is_refused_without_being_quoted) {
    static const struct {
        km_slice saved;
        const char *cause;
    } cases[] = {
        {KM_SLICE_INIT(" \n"), "empty"},
        {KM_SLICE_INIT("hunter2\r\nHost: b"), "line break"},
        {KM_SLICE_INIT("hunter2\0x"), "control character"},
        {KM_SLICE_INIT("hunter2\xc2\xa0"), "invisible"},
        {KM_SLICE_INIT("\xff\xfeh\0\xe9\0"), "UTF-16"},
        {KM_SLICE_INIT("\xff\xfeh\0u"), "UTF-16"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        km_secret *secret = NULL;
        km_error err;
        assert_int_equal(km_secret_new(cases[i].saved, &secret, &err).code, KM_E_SECRET_UNAVAILABLE);
        assert_non_null(strstr(err.reason, cases[i].cause));
        assert_null(strstr(err.reason, "hunter2"));
    }
}

TEST(a_fake_takes_only_a_known_prefix_and_the_length_from_its_key) {
    KM_AUTO(km_free_drop) char *fake = fake_of("sk-ant-api03-000000000000000000000000000000");
    KM_AUTO(km_free_drop) char *of_another = fake_of("sk-ant-api03-111111111111111111111111111111");
    KM_AUTO(km_free_drop) char *of_short = fake_of("own-1");
    assert_string_equal(fake, of_another);
    assert_true(km_slice_starts(km_slice_of(fake), KM_SLICE("sk-ant-api03-")));
    assert_int_equal(strlen(fake), strlen("sk-ant-api03-") + 30);
    assert_null(strstr(of_short, "own-"));
    assert_int_equal(strlen(of_short), 22);
}

TEST(fakes_differ_by_seed_and_by_name) {
    km_secret_shape shape = {.prefix = "", .len = 40};
    KM_AUTO(km_free_drop) char *fake = km_fake_make(&seed, "A", shape);
    KM_AUTO(km_free_drop) char *by_name = km_fake_make(&seed, "B", shape);
    KM_AUTO(km_free_drop) char *by_seed = km_fake_make(&(km_seed){{[31] = 1, [0] = 1}}, "A", shape);
    assert_string_not_equal(fake, by_name);
    assert_string_not_equal(fake, by_seed);
}

TEST(a_tokens_fake_has_claims_that_a_client_can_decode) {
    for (int padding = 150; padding < 158; padding++) {
        KM_AUTO(km_free_drop) char *token = km_format("eyJh.%0*d.c2ln", padding, 0);
        KM_AUTO(km_free_drop) char *fake = fake_of(token);
        KM_AUTO(km_buffer_drop) km_buffer decoded = {0};
        assert_int_equal(strlen(fake), strlen(token));
        km_slice rest = km_slice_of(fake);
        for (int part = 0; part < 3; part++)
            assert_true(km_base64_decode(km_slice_cut(&rest, '.'), &decoded));
        assert_int_equal(rest.len, 0);
        assert_true(km_slice_contains(km_buffer_slice(&decoded), KM_SLICE("\"exp\":4102444800}")));
    }
}

TEST(base64_is_read_with_or_without_its_padding) {
    static const char *const pairs[][2] = {
        {"k", "aw=="}, {"ke", "a2U="}, {"key", "a2V5"}, {"\xfb\xff", "+/8="}};
    for (size_t i = 0; i < KM_COUNT(pairs); i++) {
        KM_AUTO(km_buffer_drop) km_buffer out = {0};
        km_slice text = km_slice_of(pairs[i][1]);
        km_base64_encode(km_slice_of(pairs[i][0]), &out);
        assert_true(km_base64_decode(text, &out));
        assert_true(km_base64_decode(km_slice_cut(&text, '='), &out));
        KM_AUTO(km_free_drop) char *expected = km_format("%s%s%s", pairs[i][1], pairs[i][0], pairs[i][0]);
        assert_slice(km_buffer_slice(&out), expected);
    }
}

TEST(base64_for_urls_is_written_but_not_read) {
    static const char *const refused[] = {"-_8", "", "=", "a", "a=V5", "a2 5", "a2V5    ", "a2V\xff"};
    KM_AUTO(km_buffer_drop) km_buffer out = {0};
    km_base64url_encode(KM_SLICE("\xfb\xff"), &out);
    for (size_t i = 0; i < KM_COUNT(refused); i++)
        assert_false(km_base64_decode(km_slice_of(refused[i]), &out));
    assert_slice(km_buffer_slice(&out), "-_8");
}

/* The fakes are "one" and "two", and the real keys "REAL1" and "REAL2". */
static km_keyring two_keys(void) {
    km_keyring keyring = {0};
    static const km_secret_spec spec = {.name = "KEY"};
    km_key *one = km_keyring_add_fake(&keyring, &spec, "ONE", NULL, KM_SLICE("one"));
    km_key *two = km_keyring_add_fake(&keyring, &spec, "TWO", NULL, KM_SLICE("two"));
    km_keyring_renew(&keyring, one, secret_of(KM_SLICE("REAL1")));
    km_keyring_renew(&keyring, two, secret_of(KM_SLICE("REAL2")));
    return keyring;
}

static void assert_swaps(km_field field, size_t key_count, const char *expected) {
    KM_AUTO(km_keyring_drop) km_keyring keyring = two_keys();
    km_swapped space = {0};
    km_swap swap;
    km_error err;
    km_head request = {.fields = {&field, 1}};
    assert_false(km_failed(km_swap_find(&keyring, &request, &swap, &err)));
    assert_int_equal(swap.key_count, key_count);
    km_swap_apply(&keyring, &swap, &request, &space);
    assert_slice(request.fields.items[0].value, expected);
    assert_int_equal(request.fields.items[0].is_sensitive, key_count > 0);
    assert_false(field.is_sensitive);
    km_swapped_drop(&space);
}

TEST(a_fake_that_is_a_whole_credential_is_swapped) {
    assert_swaps(FIELD("X-API-Key", "one"), 1, "REAL1");
    assert_swaps(FIELD("authorization", "Bearer  two"), 1, "Bearer  REAL2");
    assert_swaps(FIELD("Authorization", "Basic one"), 1, "Basic REAL1");
    assert_swaps(FIELD("Authorization", "basic dTpvbmU"), 1, "basic dTpSRUFMMQ==");          /* u:one */
    assert_swaps(FIELD("Authorization", "Basic b25lOnR3bw=="), 2, "Basic UkVBTDE6UkVBTDI="); /* one:two */
}

TEST(a_fake_anywhere_else_stays) {
    assert_swaps(FIELD("User-Agent", "one"), 0, "one");
    assert_swaps(FIELD("X-API-Key", "ones"), 0, "ones");
    assert_swaps(FIELD("Authorization", "one two one"), 0, "one two one");
    assert_swaps(FIELD("Authorization", "Bearer dTpvbmU="), 0, "Bearer dTpvbmU=");
    assert_swaps(FIELD("Authorization", "Basic b25l"), 0, "Basic b25l"); /* with no colon */
}

TEST(eight_fields_may_hold_fakes_and_no_more) {
    KM_AUTO(km_keyring_drop) km_keyring keyring = two_keys();
    km_field items[KM_SWAP_MAX_CREDENTIALS + 1];
    for (size_t i = 0; i < KM_COUNT(items); i++)
        items[i] = FIELD("api-key", i % 2 == 0 ? "one" : "two");
    km_swapped space = {0};
    km_swap swap;
    km_error err;
    assert_int_equal(km_swap_find(&keyring, &(km_head){.fields = {items, KM_COUNT(items)}}, &swap, &err).code,
                     KM_E_BAD_REQUEST);
    km_head most = {.fields = {items, KM_SWAP_MAX_CREDENTIALS}};
    assert_false(km_failed(km_swap_find(&keyring, &most, &swap, &err)));
    assert_int_equal(swap.key_count, 2);
    km_swap_apply(&keyring, &swap, &most, &space);
    for (size_t i = 0; i < most.fields.count; i++)
        assert_slice(most.fields.items[i].value, i % 2 == 0 ? "REAL1" : "REAL2");
    km_swapped_drop(&space);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_the_same_however_it_was_saved),
        cmocka_unit_test(a_key_that_no_header_can_carry_is_refused_without_being_quoted),
        cmocka_unit_test(a_fake_takes_only_a_known_prefix_and_the_length_from_its_key),
        cmocka_unit_test(fakes_differ_by_seed_and_by_name),
        cmocka_unit_test(a_tokens_fake_has_claims_that_a_client_can_decode),
        cmocka_unit_test(base64_is_read_with_or_without_its_padding),
        cmocka_unit_test(base64_for_urls_is_written_but_not_read),
        cmocka_unit_test(a_fake_that_is_a_whole_credential_is_swapped),
        cmocka_unit_test(a_fake_anywhere_else_stays),
        cmocka_unit_test(eight_fields_may_hold_fakes_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
