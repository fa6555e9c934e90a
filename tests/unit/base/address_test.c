#include "base/address.h"
#include "tests/unit/base/rig.h"

static km_address address_of(const char *text) {
    km_address address;
    assert_true(km_address_parse(km_slice_of(text), &address));
    return address;
}

static bool range_has(const char *range_text, const char *address_text) {
    km_range range;
    assert_true(km_range_parse(km_slice_of(range_text), &range));
    km_address address = address_of(address_text);
    return km_range_has(&range, &address);
}

TEST(addresses_are_written_in_one_form) {
    static const char *const cases[][2] = {
        {"192.0.2.1", "192.0.2.1"},
        {"::ffff:192.0.2.1", "192.0.2.1"},
        {"::FFFF:c000:201", "192.0.2.1"},
        {"2001:0DB8:0:0:0:0:0:1", "2001:db8::1"},
        {"::", "::"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        km_address address = address_of(cases[i][0]);
        km_address_text formatted = km_address_format(&address);
        assert_string_equal(formatted.text, cases[i][1]);
    }
}

TEST(unusual_spellings_are_not_addresses) {
    static const char *const cases[] = {
        "",         "1.2.3", "01.2.3.4",   "0x7f.0.0.1", "1.2.3.256",
        "1.2.3.4 ", "[::1]", "fe80::1%lo", ":::",        "0000:0000:0000:0000:0000:0000:0000:0000:0000:0001"};
    km_address address;
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_false(km_address_parse(km_slice_of(cases[i]), &address));
    assert_false(km_address_parse(KM_SLICE("1.2.3.4\0.5"), &address));
}

TEST(socket_addresses_round_trip) {
    static const char *const cases[] = {"192.0.2.1", "2001:db8::1"};
    km_sockaddr socket_address;
    km_address back;
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        km_address address = address_of(cases[i]);
        uint16_t port = 0;
        assert_int_equal(km_sockaddr_from(&address, 8443, &socket_address),
                         i == 0 ? sizeof socket_address.v4 : sizeof socket_address.v6);
        assert_int_equal(i == 0 ? socket_address.v4.sin_port : socket_address.v6.sin6_port, htons(8443));
        assert_true(km_sockaddr_split(&socket_address.any, &back, &port));
        assert_true(km_address_eq(&address, &back));
        assert_int_equal(port, 8443);
    }
    socket_address.any.sa_family = AF_UNIX;
    assert_false(km_sockaddr_split(&socket_address.any, &back, NULL));
}

TEST(a_range_ends_where_its_prefix_does) {
    assert_true(range_has("172.16.0.0/12", "172.31.255.255"));
    assert_false(range_has("172.16.0.0/12", "172.32.0.0"));
    assert_false(range_has("172.16.0.0/12", "172.15.255.255"));
    assert_true(range_has("fc00::/7", "fdff::1"));
    assert_false(range_has("fc00::/7", "fe00::"));
    assert_true(range_has("10.0.0.1", "10.0.0.1"));
    assert_false(range_has("10.0.0.1", "10.0.0.0"));
}

TEST(a_prefix_of_any_length_heeds_exactly_its_bits) {
    enum { BITS = 128 };
    for (unsigned bits = 0; bits <= BITS; bits++) {
        km_range range = {address_of("::"), (uint8_t)bits};
        for (unsigned flipped = 0; flipped < BITS; flipped++) {
            km_address address = range.first;
            address.bytes[flipped / 8] = (uint8_t)(0x80U >> flipped % 8);
            assert_int_equal(km_range_has(&range, &address), flipped >= bits);
        }
    }
}

TEST(every_byte_of_an_ipv4_address_reads_back) {
    for (uint32_t byte = 0; byte <= UINT8_MAX; byte++) {
        km_address address = km_address_from_v4(byte * 0x01010101U);
        km_address back = address_of(km_address_format(&address).text);
        assert_true(km_address_eq(&address, &back));
    }
}

TEST(a_range_holds_one_family) {
    assert_true(range_has("0.0.0.0/0", "255.255.255.255"));
    assert_false(range_has("0.0.0.0/0", "::1"));
    assert_true(range_has("::/0", "::1"));
    assert_false(range_has("::/0", "10.0.0.1"));
    assert_true(range_has("::ffff:10.0.0.0/104", "10.1.2.3"));
}

TEST(malformed_ranges_are_refused) {
    static const char *const cases[] = {"10.0.0.1/8", "10.0.0.0/33", "10.0.0.0/", "/8",
                                        "10/8",       "::/129",      "::1/127",   "10.0.0.0/8/8"};
    km_range range;
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_false(km_range_parse(km_slice_of(cases[i]), &range));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_written_in_one_form),
        cmocka_unit_test(unusual_spellings_are_not_addresses),
        cmocka_unit_test(socket_addresses_round_trip),
        cmocka_unit_test(a_range_ends_where_its_prefix_does),
        cmocka_unit_test(a_prefix_of_any_length_heeds_exactly_its_bits),
        cmocka_unit_test(every_byte_of_an_ipv4_address_reads_back),
        cmocka_unit_test(a_range_holds_one_family),
        cmocka_unit_test(malformed_ranges_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
