/* DNS queries, whose answers the C library must read as meant, and the resolver's two files. */
#include <arpa/nameser.h>
#include <resolv.h>

#include "proxy/wire/dns_message.h"
#include "proxy/wire/host_files.h"
#include "tests/fuzz/fuzz.h"

enum { TTL_SECONDS = 60 };

static void check_question(const km_dns_query *query, ns_msg *answer) {
    ns_rr question;
    REQUIRE(ns_parserr(answer, ns_s_qd, 0, &question) == 0);
    REQUIRE(question.type == query->type && (question.rr_class == ns_c_in) == query->is_internet_class);
    if (query->is_host)
        REQUIRE(!query->host.is_literal &&
                km_slice_eq_nocase(km_slice_of(question.name), km_host_slice(&query->host)));
}

static void check_address(const km_address *address, ns_msg *answer) {
    ns_rr question;
    ns_rr record;
    REQUIRE(ns_parserr(answer, ns_s_qd, 0, &question) == 0 && ns_parserr(answer, ns_s_an, 0, &record) == 0);
    REQUIRE(strcmp(record.name, question.name) == 0 && record.type == ns_t_a && record.ttl == TTL_SECONDS);
    REQUIRE(record.rdlength == NS_INADDRSZ && ns_get32(record.rdata) == km_address_to_v4(address));
}

static void check_query(km_slice packet) {
    km_dns_query query;
    if (!km_dns_parse(packet, &query))
        return;
    bool is_valid = query.fault == KM_DNS_NO_ERROR;
    km_address address = km_address_from_v4(0xc6120001);
    KM_AUTO(km_buffer_drop) km_buffer out = {0};
    km_dns_answer(&query, query.fault, is_valid ? &address : NULL, TTL_SECONDS, &out);
    km_slice bytes = km_buffer_slice(&out);

    ns_msg answer;
    km_dns_query echo;
    REQUIRE(bytes.len <= NS_PACKETSZ && memcmp(bytes.ptr, packet.ptr, NS_INT16SZ) == 0);
    REQUIRE(!km_dns_parse(bytes, &echo)); /* or two servers could keep each other busy */
    REQUIRE(ns_initparse((const unsigned char *)bytes.ptr, (int)bytes.len, &answer) == 0);
    REQUIRE(ns_msg_getflag(answer, ns_f_rcode) == (int)query.fault);
    REQUIRE(ns_msg_count(answer, ns_s_qd) == is_valid && ns_msg_count(answer, ns_s_ar) == query.has_edns);
    if (is_valid) {
        check_question(&query, &answer);
        check_address(&address, &answer);
    }
}

static void check_resolv_conf(km_slice text) {
    KM_AUTO(km_resolver_settings_drop) km_resolver_settings settings = {0};
    km_resolv_conf_parse(text, &settings);
    REQUIRE(settings.servers.count >= 1 && settings.servers.count <= KM_ADDRESSES_MAX);
    for (size_t i = 0; i < settings.servers.count; i++)
        REQUIRE(settings.ports[i] == NS_DEFAULTPORT);
    for (size_t i = 0; i < settings.search.count; i++) {
        km_host domain;
        REQUIRE(km_host_parse(km_slice_of(settings.search.items[i]), &domain));
        REQUIRE(strcmp(domain.text, settings.search.items[i]) == 0);
    }
}

/* No line bears on another, and nothing in a comment counts. */
static void check_hosts_file(km_slice text) {
    km_host host;
    km_addresses at_once = {0};
    km_addresses by_line = {0};
    REQUIRE(km_host_parse(KM_SLICE("a.test"), &host));
    km_hosts_file_find(text, &host, &at_once);
    while (text.len > 0) {
        km_slice line = km_slice_cut(&text, '\n');
        size_t count_before = by_line.count;
        km_hosts_file_find(km_slice_cut(&line, '#'), &host, &by_line);
        REQUIRE(by_line.count <= count_before + 1);
    }
    REQUIRE(at_once.count == by_line.count &&
            memcmp(at_once.items, by_line.items, sizeof at_once.items) == 0);
}

static void check(km_slice input) {
    check_query(input);
    check_resolv_conf(input);
    check_hosts_file(input);
}

FUZZ(check)
