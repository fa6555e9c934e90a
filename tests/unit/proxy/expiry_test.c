#include "proxy/tokens/expiry.h"

#include "proxy/secrets/base64.h"
#include "tests/unit/base/rig.h"

static uint64_t expiry_of(uint64_t (*read)(const km_secret *), km_slice text) {
    km_secret *secret = NULL;
    km_error err;
    assert_false(km_failed(km_secret_new(text, &secret, &err)));
    uint64_t expiry_s = read(secret);
    km_secret_free(secret);
    return expiry_s;
}

static uint64_t expiry_in_claims(const char *claims) {
    KM_AUTO(km_buffer_drop) km_buffer token = {0};
    km_buffer_add_text(&token, "eyJhbGciOiJub25lIn0.");
    km_base64url_encode(km_slice_of(claims), &token);
    km_buffer_add_text(&token, ".c2lnbmF0dXJl");
    return expiry_of(km_expiry_of_token, km_buffer_slice(&token));
}

static void a_token_ends_at_its_own_claim(void **state) {
    (void)state;
    assert_int_equal(expiry_in_claims("{\"exp\":1800000000}"), 1800000000);
    assert_int_equal(expiry_in_claims("{\"in\":{\"exp\":5},\"x\":\">>>~~~???\",\"exp\":1800000000.5}"),
                     1800000000);
}

static void a_token_that_does_not_say_has_no_known_end(void **state) {
    (void)state;
    static const char *const claims[] = {"",
                                         "{}",
                                         "[1]",
                                         "{\"exp\":",
                                         "{\"exp\":\"1\"}",
                                         "{\"exp\":-1}",
                                         "{\"exp\":1.8e9}",
                                         "{\"exp\":99999999999999999999999}"};
    for (size_t i = 0; i < KM_COUNT(claims); i++)
        assert_int_equal(expiry_in_claims(claims[i]), 0);
    assert_int_equal(expiry_of(km_expiry_of_token, KM_SLICE("eyJ.%%%.x")), 0);
    assert_int_equal(expiry_of(km_expiry_of_token, KM_SLICE("made-up")), 0);
}

static void a_field_counts_seconds_or_milliseconds(void **state) {
    (void)state;
    assert_int_equal(expiry_of(km_expiry_of_field, KM_SLICE("1800000000")), 1800000000);
    assert_int_equal(expiry_of(km_expiry_of_field, KM_SLICE("1800000000999")), 1800000000);
    assert_int_equal(expiry_of(km_expiry_of_field, KM_SLICE("2027-01-15T08:00:00.5Z")), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_ends_at_its_own_claim),
        cmocka_unit_test(a_token_that_does_not_say_has_no_known_end),
        cmocka_unit_test(a_field_counts_seconds_or_milliseconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
