#include "base/memory.h"
#include "proxy/names.h"
#include "proxy/wire/dns_message.h"
#include "proxy/wire/host_files.h"
#include "rules/decide.h"
#include "tests/unit/base/rig.h"

/* Id "id", recursion wanted, one question. */
#define HEADER "id\1\0\0\1\0\0\0\0\0\0"
#define A_IN "\0\1\0\1"
#define QUESTION "\3WwW\4test\0" A_IN

static km_host host_of(const char *text) {
    km_host host;
    assert_true(km_host_parse(km_slice_of(text), &host));
    return host;
}

static void assert_address(km_address address, const char *expected) {
    km_address_text text = km_address_format(&address);
    assert_string_equal(text.text, expected);
}

static void assert_answer(km_slice packet, const km_address *address, km_slice expected) {
    km_dns_query query;
    KM_AUTO(km_buffer_drop) km_buffer answer = {0};
    assert_true(km_dns_parse(packet, &query));
    km_dns_answer(&query, query.fault, address, 60, &answer);
    assert_int_equal(km_buffer_len(&answer), expected.len);
    assert_memory_equal(km_buffer_slice(&answer).ptr, expected.ptr, expected.len);
}

TEST(an_answer_repeats_the_question_in_the_case_that_it_came_in) {
    km_dns_query query;
    assert_true(km_dns_parse(KM_SLICE(HEADER QUESTION), &query) && query.is_host);
    assert_string_equal(query.host.text, "www.test");
    km_address address = host_of("198.18.0.2").address;
    assert_answer(
        KM_SLICE(HEADER QUESTION), &address,
        KM_SLICE("id\x81\x80\0\1\0\1\0\0\0\0" QUESTION "\xc0\x0c" A_IN "\0\0\0\x3c\0\4\xc6\x12\0\2"));
}

TEST(edns_is_answered_without_its_options) {
    assert_answer(KM_SLICE("id\0\0\0\1\0\0\0\0\0\1" QUESTION "\0\0\x29\x10\0\0\0\0\0\0\6\0\x0a\0\2hi"), NULL,
                  KM_SLICE("id\x80\x80\0\1\0\0\0\0\0\1" QUESTION "\0\0\x29\x04\xd0\0\0\0\0\0\0"));
}

TEST(a_response_or_a_scrap_gets_no_answer_and_a_cut_query_an_error) {
    km_slice packet = KM_SLICE(HEADER QUESTION);
    km_dns_query query;
    assert_false(km_dns_parse(KM_SLICE("id\x81\0\0\1\0\0\0\0\0\0" QUESTION), &query));
    for (size_t len = 0; len < packet.len; len++) {
        if (len < sizeof HEADER - 1)
            assert_false(km_dns_parse(km_slice_take(packet, len), &query));
        else
            assert_answer(km_slice_take(packet, len), NULL, KM_SLICE("id\x81\x81\0\0\0\0\0\0\0\0"));
    }
}

TEST(pointers_several_questions_and_other_operations_are_refused) {
    km_slice format_error = KM_SLICE("id\x81\x81\0\0\0\0\0\0\0\0");
    assert_answer(KM_SLICE(HEADER "\xc0\x0c" A_IN), NULL, format_error);
    assert_answer(KM_SLICE("id\1\0\0\2\0\0\0\0\0\0" QUESTION QUESTION), NULL, format_error);
    assert_answer(KM_SLICE("id\x28\0\0\1\0\0\0\0\0\0" QUESTION), NULL,
                  KM_SLICE("id\xa8\x84\0\0\0\0\0\0\0\0"));
}

TEST(a_name_may_take_255_bytes_and_no_more) {
    for (int last_len = 61; last_len <= 62; last_len++) {
        KM_AUTO(km_buffer_drop) km_buffer packet = {0};
        km_buffer_add(&packet, KM_SLICE(HEADER));
        km_buffer_format(&packet, "%c%063d%c%063d%c%063d%cx%0*d", 63, 0, 63, 0, 63, 0, last_len, last_len - 1,
                         0);
        km_buffer_add(&packet, KM_SLICE("\0" A_IN));
        km_dns_query query;
        assert_true(km_dns_parse(km_buffer_slice(&packet), &query));
        assert_int_equal(query.fault, last_len == 61 ? KM_DNS_NO_ERROR : KM_DNS_FORMAT_ERROR);
        assert_int_equal(query.is_host, last_len == 61);
    }
}

TEST(a_label_with_a_dot_or_a_nul_or_an_address_is_no_host) {
    static const km_slice packets[] = {
        KM_SLICE_INIT(HEADER "\6z.test\0" A_IN), KM_SLICE_INIT(HEADER "\3x\0y\0" A_IN),
        KM_SLICE_INIT(HEADER "\003127\0011\0" A_IN), KM_SLICE_INIT(HEADER "\0" A_IN)};
    for (size_t i = 0; i < KM_COUNT(packets); i++) {
        km_dns_query query;
        assert_true(km_dns_parse(packets[i], &query) && query.fault == KM_DNS_NO_ERROR);
        assert_false(query.is_host);
    }
}

TEST(resolv_conf_gives_its_servers_and_its_last_search_list) {
    KM_AUTO(km_resolver_settings_drop) km_resolver_settings settings = {0};
    km_resolv_conf_parse(KM_SLICE("# nameserver 192.0.2.9\nnameserver 192.0.2.1 # first\r\nnameserver none\n"
                                  "domain old.test\nsearch A.test. a..b b.test\nnameserver\t2001:db8::1"),
                         &settings);
    assert_int_equal(settings.servers.count, 2);
    assert_address(settings.servers.items[0], "192.0.2.1");
    assert_address(settings.servers.items[1], "2001:db8::1");
    assert_int_equal(settings.search.count, 2);
    assert_string_equal(settings.search.items[0], "a.test");
    assert_string_equal(settings.search.items[1], "b.test");
}

TEST(an_empty_resolv_conf_means_the_loopback) {
    KM_AUTO(km_resolver_settings_drop) km_resolver_settings settings = {0};
    km_resolv_conf_parse(KM_SLICE(""), &settings);
    assert_int_equal(settings.servers.count, 1);
    assert_address(settings.servers.items[0], "127.0.0.1");
    assert_int_equal(settings.ports[0], 53);
}

TEST(the_hosts_file_matches_whole_names_outside_comments) {
    km_host host = host_of("a.test");
    km_addresses found = {0};
    km_hosts_file_find(KM_SLICE("192.0.2.1 b.test A.TEST\r\n192.0.2.2 xa.test a.test.x # a.test\n"
                                "nonsense a.test\n\n  2001:db8::1\ta.test"),
                       &host, &found);
    assert_int_equal(found.count, 2);
    assert_address(found.items[0], "192.0.2.1");
    assert_address(found.items[1], "2001:db8::1");
}

static km_names *names_in(const char *text) {
    km_range range;
    assert_true(km_range_parse(km_slice_of(text), &range));
    return km_names_new(&range);
}

static km_host numbered_host(size_t number) {
    KM_AUTO(km_free_drop) char *text = km_format("n%zu.test", number);
    return host_of(text);
}

/* Asks for numbered names, and counts those that get an address which leads back to them. */
static size_t count_with_own_address(km_names *names, size_t first, size_t end, bool is_allowed) {
    km_address shared = km_names_shared_address(names);
    size_t count = 0;
    for (size_t number = first; number < end; number++) {
        km_host host = numbered_host(number);
        km_address address = km_names_address(names, &host, is_allowed);
        km_host back;
        km_names_host(names, &address, &back);
        assert_false(km_address_is_metadata(&address));
        assert_true(km_address_eq(&address, &shared) ? back.is_literal : km_host_eq(&back, &host));
        count += !back.is_literal;
    }
    return count;
}

TEST(a_name_keeps_its_address_when_the_range_runs_out) {
    km_names *names = names_in("198.18.0.0/24");
    km_host first = numbered_host(0);
    assert_int_equal(count_with_own_address(names, 0, 300, true), 253);
    assert_int_equal(count_with_own_address(names, 0, 253, true), 253);
    assert_address(km_names_address(names, &first, true), "198.18.0.2");
    km_names_free(names);
}

TEST(denied_names_cannot_crowd_out_allowed_ones) {
    km_names *names = names_in("198.18.0.0/24");
    assert_int_equal(count_with_own_address(names, 0, 300, false), 15);
    assert_int_equal(count_with_own_address(names, 300, 600, true), 253 - 15);
    km_names_free(names);
}

TEST(no_name_gets_a_metadata_address) {
    km_names *names = names_in("100.100.100.0/24");
    assert_int_equal(count_with_own_address(names, 0, 300, true), 252);
    km_names_free(names);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_repeats_the_question_in_the_case_that_it_came_in),
        cmocka_unit_test(edns_is_answered_without_its_options),
        cmocka_unit_test(a_response_or_a_scrap_gets_no_answer_and_a_cut_query_an_error),
        cmocka_unit_test(pointers_several_questions_and_other_operations_are_refused),
        cmocka_unit_test(a_name_may_take_255_bytes_and_no_more),
        cmocka_unit_test(a_label_with_a_dot_or_a_nul_or_an_address_is_no_host),
        cmocka_unit_test(resolv_conf_gives_its_servers_and_its_last_search_list),
        cmocka_unit_test(an_empty_resolv_conf_means_the_loopback),
        cmocka_unit_test(the_hosts_file_matches_whole_names_outside_comments),
        cmocka_unit_test(a_name_keeps_its_address_when_the_range_runs_out),
        cmocka_unit_test(denied_names_cannot_crowd_out_allowed_ones),
        cmocka_unit_test(no_name_gets_a_metadata_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
