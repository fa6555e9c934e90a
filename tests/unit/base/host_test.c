#include "base/host.h"
#include "tests/unit/base/rig.h"

enum { ROUNDS = 20000 };

static void assert_reads_as(km_slice text, const char *expected, bool is_literal) {
    km_host host;
    if (!km_host_parse(text, &host))
        fail_msg("\"%.*s\" was refused", KM_SLICE_ARGS(text));
    assert_string_equal(host.text, expected);
    assert_int_equal(host.len, strlen(expected));
    assert_int_equal(host.is_literal, is_literal);
}

TEST(names_lose_their_case_and_final_dot) {
    assert_reads_as(KM_SLICE("API.Example.Test."), "api.example.test", false);
    assert_reads_as(KM_SLICE("_srv.a-b.1.test"), "_srv.a-b.1.test", false);
    assert_reads_as(KM_SLICE("1.2.3.0xg"), "1.2.3.0xg", false);
}

TEST(every_spelling_of_a_literal_is_the_same_host) {
    static const char *const cases[] = {"169.254.169.254.",         "2852039166",      "0XA9FEA9FE",
                                        "0251.0376.0251.0376",      "169.254.43518",   "169.0xfea9fe",
                                        "[::ffff:169.254.169.254]", "::FFFF:A9FE:A9FE"};
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_reads_as(km_slice_of(cases[i]), "169.254.169.254", true);
    assert_reads_as(KM_SLICE("[2001:DB8:0::1]"), "2001:db8::1", true);
}

TEST(malformed_hosts_are_refused) {
    static const char *const cases[] = {
        "",     ".",      "a..test",        ".a.test",   "a.test..",  "a b.test",  "a.test ",    "a/b",
        "a@b",  "*.test", "b\xc3\xbc.test", "a.test:80", "1.2.3.4.5", "1.2.3.256", "4294967296", "a.1",
        "a.0x", "08",     "1.2.3.4 x",      "[1.2.3.4]", "[::1",      "::1]",      "[]",         "[::1%lo]"};
    km_host host;
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        if (km_host_parse(km_slice_of(cases[i]), &host))
            fail_msg("\"%s\" was taken", cases[i]);
    assert_false(km_host_parse(KM_SLICE("a.test\0.b.test"), &host));
}

TEST(labels_end_at_63_bytes_and_names_at_253) {
    char name[256];
    km_host host;
    memset(name, 'a', sizeof name);
    assert_true(km_host_parse((km_slice){name, 63}, &host));
    assert_false(km_host_parse((km_slice){name, 64}, &host));
    name[63] = name[127] = name[191] = '.';
    assert_true(km_host_parse((km_slice){name, 253}, &host));
    assert_false(km_host_parse((km_slice){name, 254}, &host));
    name[253] = '.';
    assert_true(km_host_parse((km_slice){name, 254}, &host));
}

TEST(an_authority_has_a_host_and_perhaps_a_port) {
    static const struct {
        const char *text, *host;
        uint16_t port;
    } good[] = {{"A.test", "a.test", 0},
                {"a.test.:65535", "a.test", 65535},
                {"[::1]", "::1", 0},
                {"[::1]:443", "::1", 443}};
    static const char *const bad[] = {"",          ":80",        "a.test:", "a.test:0", "a.test:65536",
                                      "a.test:+1", "a.test:1:2", "::1",     "[::1]443", "[::1:443",
                                      "u@a.test"};
    km_host host;
    uint16_t port = 1;
    for (size_t i = 0; i < KM_COUNT(good); i++) {
        assert_true(km_authority_parse(km_slice_of(good[i].text), &host, &port));
        assert_string_equal(host.text, good[i].host);
        assert_int_equal(port, good[i].port);
    }
    for (size_t i = 0; i < KM_COUNT(bad); i++)
        assert_false(km_authority_parse(km_slice_of(bad[i]), &host, &port));
}

TEST(whatever_is_taken_reads_the_same_again_and_in_any_case) {
    static const char *const pieces[] = {"a", "f", "x", "0",  "0x", "1", "255", ".", ".",
                                         "-", "_", ":", "::", "[",  "]", " ",   "%", "\xc3"};
    uint64_t seed = 1;
    size_t taken[2] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        KM_AUTO(km_buffer_drop) km_buffer text = {0};
        for (size_t count = 1 + rig_random(&seed, 7); count > 0; count--)
            km_buffer_add_text(&text, RIG_PICK(&seed, pieces));
        km_host host;
        if (!km_host_parse(km_buffer_slice(&text), &host))
            continue;
        taken[host.is_literal]++;
        assert_int_equal(strspn(host.text, host.is_literal ? "0123456789abcdef.:" : "afx0125.-_"), host.len);
        assert_reads_as(km_host_slice(&host), host.text, host.is_literal);
        for (size_t i = 0; i < km_buffer_len(&text); i++)
            text.data[i] = rig_any_case(&seed, text.data[i]);
        assert_reads_as(km_buffer_slice(&text), host.text, host.is_literal);
    }
    assert_true(taken[0] > 500 && taken[1] > 500);
}

static void add_in_any_base(km_buffer *text, uint32_t number, uint64_t *seed) {
    uint32_t base = rig_random(seed, 3);
    km_buffer_format(text, base == 0 ? "%u" : base == 1 ? "0%o" : "0x%X", number);
}

TEST(a_random_address_survives_any_mix_of_bases_and_parts) {
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        KM_AUTO(km_buffer_drop) km_buffer text = {0};
        uint32_t number = rig_random(&seed, UINT32_MAX);
        uint32_t leading_parts = rig_random(&seed, 4);
        for (uint32_t i = 0; i < leading_parts; i++) {
            add_in_any_base(&text, number >> (24 - 8 * i) & 0xff, &seed);
            km_buffer_add_byte(&text, '.');
        }
        add_in_any_base(&text, number & UINT32_MAX >> 8 * leading_parts, &seed);
        km_host host;
        assert_true(km_host_parse(km_buffer_slice(&text), &host) && host.is_literal);
        assert_int_equal(km_address_to_v4(&host.address), number);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lose_their_case_and_final_dot),
        cmocka_unit_test(every_spelling_of_a_literal_is_the_same_host),
        cmocka_unit_test(malformed_hosts_are_refused),
        cmocka_unit_test(labels_end_at_63_bytes_and_names_at_253),
        cmocka_unit_test(an_authority_has_a_host_and_perhaps_a_port),
        cmocka_unit_test(whatever_is_taken_reads_the_same_again_and_in_any_case),
        cmocka_unit_test(a_random_address_survives_any_mix_of_bases_and_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
