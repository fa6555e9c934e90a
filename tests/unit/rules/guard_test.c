#include "tests/unit/rules/rig.h"

static km_verdict guard(const km_policy *policy, const char *address, km_own_addresses own) {
    km_host host = rig_host("a.test");
    km_host literal = rig_host(address);
    km_verdict verdict;
    km_decide_address(rig_task(policy), &host, &literal.address, own, &verdict);
    return verdict;
}

/* `addresses` are separated by spaces. */
static void expect(const char *policy_text, km_code code, const char *addresses) {
    POLICY *policy = rig_policy(policy_text);
    for (km_slice rest = km_slice_of(addresses); rest.len > 0;) {
        KM_AUTO(km_buffer_drop) km_buffer address = {0};
        km_buffer_add(&address, km_slice_word(&rest));
        km_verdict verdict = guard(policy, km_buffer_text(&address), (km_own_addresses){0});
        if (verdict.code != code)
            fail_msg("%s: %s", km_buffer_text(&address), km_code_name(verdict.code));
        assert_null(strstr(verdict.reason, km_buffer_text(&address)));
    }
}

#define GRANTS_NONE TASK("")
#define GRANTS_ALL TASK("private: [0.0.0.0/0, '::/0']")

TEST(private_ranges_need_a_grant_from_edge_to_edge) {
    const char *edges = "0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.0 "
                        "127.255.255.255 172.16.0.0 172.31.255.255 192.0.0.0 192.0.0.255 192.168.0.0 "
                        "192.168.255.255 198.18.0.0 198.19.255.255 224.0.0.0 240.0.0.0 255.255.255.255 :: "
                        "::1 fc00:: fdff::1 fe80::1 febf::1 fec0::1 ff00:: ffff::1";
    expect(GRANTS_NONE, KM_E_PRIVATE_ADDRESS, edges);
    expect(GRANTS_ALL, KM_E_NONE, edges);
}

TEST(their_neighbours_are_public) {
    expect(GRANTS_NONE, KM_E_NONE,
           "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 "
           "169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.167.255.255 192.169.0.0 "
           "198.17.255.255 198.20.0.0 223.255.255.255 168.63.129.17 203.0.113.1 2001:db8::1 fbff::1");
}

TEST(no_grant_opens_a_metadata_address) {
    expect(
        GRANTS_ALL, KM_E_METADATA,
        "169.254.0.0 169.254.169.254 169.254.255.255 100.100.100.200 192.0.0.192 168.63.129.16 fd00:ec2::254 "
        "fd00:ec2:ffff::1 fd20:ce::254 fd00:c1::a9fe:a9fe fd00:42::42 fd00:a9fe:a9fe::1 fd00:100::100:200");
}

/* Every way to hide the IPv4 address whose bytes in hex are a, b, c and d. `inverse` is its complement. */
#define HIDDEN(a, b, c, d, inverse)                                                                          \
    "::ffff:" a b ":" c d " ::" a b ":" c d " ::ffff:0:" a b ":" c d " 64:ff9b::" a b ":" c d                \
    " 64:ff9b:1::" a b ":" c d " 64:ff9b:1:" a b ":" c ":" d "00:: 64:ff9b:1:" a ":" b ":" c d               \
    ":: 64:ff9b:1:0:" a ":" b c ":" d "00:0 2002:" a b ":" c d "::1 2001:0:" a b ":" c d "::34ff:8efe"       \
    " 2001:0:cb00:7101::" inverse

TEST(ipv4_inside_ipv6_is_judged_as_itself) {
    expect(GRANTS_ALL, KM_E_METADATA, HIDDEN("a9", "fe", "a9", "fe", "5601:5601"));
    expect(GRANTS_NONE, KM_E_PRIVATE_ADDRESS, HIDDEN("0a", "01", "02", "03", "f5fe:fdfc"));
    expect(TASK("private: '::/0'"), KM_E_PRIVATE_ADDRESS, HIDDEN("0a", "01", "02", "03", "f5fe:fdfc"));
    expect(TASK("private: 10.1.2.3"), KM_E_NONE, HIDDEN("0a", "01", "02", "03", "f5fe:fdfc"));
    expect(GRANTS_NONE, KM_E_NONE, HIDDEN("cb", "00", "71", "01", "34ff:8efe"));
}

TEST(a_grant_opens_only_its_own_range) {
    expect(TASK("private: [10.20.0.0/16, '::1']"), KM_E_NONE, "10.20.255.255 ::1");
    expect(TASK("private: [10.20.0.0/16, '::1']"), KM_E_PRIVATE_ADDRESS, "10.21.0.0 127.0.0.1 ::");
}

TEST(the_machines_own_addresses_are_private_unless_for_documentation) {
    POLICY *closed = rig_policy(GRANTS_NONE);
    POLICY *open = rig_policy(TASK("private: 11.0.0.1"));
    const km_address addresses[] = {rig_host("11.0.0.1").address, rig_host("203.0.113.10").address};
    km_own_addresses own = {addresses, KM_COUNT(addresses)};
    assert_int_equal(guard(closed, "11.0.0.1", own).code, KM_E_PRIVATE_ADDRESS);
    assert_int_equal(guard(closed, "64:ff9b::11.0.0.1", own).code, KM_E_PRIVATE_ADDRESS);
    assert_int_equal(guard(closed, "203.0.113.10", own).decision, KM_ALLOW);
    assert_int_equal(guard(open, "11.0.0.1", own).decision, KM_ALLOW);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(private_ranges_need_a_grant_from_edge_to_edge),
        cmocka_unit_test(their_neighbours_are_public),
        cmocka_unit_test(no_grant_opens_a_metadata_address),
        cmocka_unit_test(ipv4_inside_ipv6_is_judged_as_itself),
        cmocka_unit_test(a_grant_opens_only_its_own_range),
        cmocka_unit_test(the_machines_own_addresses_are_private_unless_for_documentation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
