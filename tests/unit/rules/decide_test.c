#include "tests/unit/rules/rig.h"

TEST(nothing_is_allowed_without_a_rule) {
    POLICY *none = rig_policy(NULL);
    POLICY *empty = rig_policy(TASK("allow: []"));
    EXPECT(empty, {"GET https://a.test/", "host-not-allowed"});
    km_verdict verdict = rig_decide(none, "GET https://evil.example.test/");
    assert_string_equal(verdict.reason, "evil.example.test is not allowed for task default");
}

TEST(a_name_covers_its_subdomains_but_no_look_alike) {
    POLICY *policy = rig_policy(TASK("allow: [API.a.test., '*.cdn.test']"));
    EXPECT(policy, {"GET https://api.a.test/", "allowed allow[0]"},
           {"GET http://x.y.Api.A.test./", "allowed allow[0]"},
           {"GET https://xapi.a.test/", "host-not-allowed"},
           {"GET https://api.a.test.evil.test/", "host-not-allowed"},
           {"GET https://a.test/", "host-not-allowed"}, {"GET https://x.y.cdn.test/", "allowed allow[1]"},
           {"GET https://cdn.test/", "host-not-allowed"}, {"GET https://xcdn.test/", "host-not-allowed"});
}

TEST(methods_or_paths_narrow_an_allow_to_its_exact_host_but_not_a_deny) {
    POLICY *policy = rig_policy(
        TASK("allow: [{host: a.test, methods: GET}, {host: b.test, paths: /**}, {subdomains: true, host: "
             "c.test, methods: GET},"
             "{host: d.test, subdomains: false}, {host: '*.e.test', methods: GET}, f.test],"
             "deny: [{host: f.test, methods: PUT}, {host: f.test, methods: POST, subdomains: false}]"));
    EXPECT(policy, {"GET https://x.a.test/", "host-not-allowed"},
           {"GET https://x.b.test/", "host-not-allowed"}, {"GET https://x.c.test/", "allowed allow[2]"},
           {"GET https://d.test/", "allowed allow[3]"}, {"GET https://x.d.test/", "host-not-allowed"},
           {"GET https://x.e.test/", "allowed allow[4]"}, {"PUT https://x.f.test/", "denied-by-rule deny[0]"},
           {"POST https://f.test/", "denied-by-rule deny[1]"},
           {"POST https://x.f.test/", "allowed allow[5]"});
}

TEST(an_allow_has_the_web_ports_and_a_deny_all_unless_they_are_named) {
    POLICY *policy = rig_policy(
        TASK("allow: [a.test, 'b.test:8443', {host: c.test, ports: [1, 2]}], deny: [x.b.test, 'c.test:2']"));
    EXPECT(policy, {"GET https://a.test:8443/", "port-not-allowed"},
           {"GET https://b.test:8443/", "allowed allow[1]"}, {"GET https://b.test/", "port-not-allowed"},
           {"GET https://x.b.test:8443/", "denied-by-rule deny[0]"},
           {"GET https://c.test:1/", "allowed allow[2]"},
           {"GET https://c.test:2/", "denied-by-rule deny[1]"});
}

TEST(one_rule_must_cover_the_whole_request) {
    POLICY *policy = rig_policy(TASK("allow: [{host: a.test, methods: get, paths: /read}, {host: "
                                     "'a.test:81', methods: PUT, paths: /write}]"));
    EXPECT(policy, {"GET https://a.test/read?x=/write", "allowed allow[0]"},
           {"HEAD https://a.test/read", "request-not-allowed"},
           {"GET https://a.test:81/read", "request-not-allowed"},
           {"PUT https://a.test:81/read", "request-not-allowed"},
           {"PUT https://a.test/write", "request-not-allowed"},
           {"FROB https://a.test/read", "request-not-allowed"});
    km_verdict verdict = rig_decide(policy, "GET https://a.test/hidden");
    assert_string_equal(verdict.reason, "GET to this path is not allowed on a.test for task default");
}

TEST(deny_wins_and_the_first_matching_rule_is_named) {
    POLICY *policy = rig_policy(TASK("allow: [a.test, x.a.test, '*', {id: late, host: b.test}], deny: [{id: "
                                     "no-reads, host: y.a.test, methods: GET}]"));
    EXPECT(policy, {"GET https://x.a.test/", "allowed allow[0]"}, {"GET https://b.test/", "allowed allow[2]"},
           {"GET https://y.a.test/", "denied-by-rule no-reads"},
           {"HEAD https://y.a.test/", "denied-by-rule no-reads"},
           {"PUT https://y.a.test/", "allowed allow[0]"});
}

TEST(a_method_in_lower_case_meets_a_deny_but_no_allow) {
    POLICY *policy =
        rig_policy(TASK("allow: {host: a.test, methods: GET}, deny: {host: a.test, methods: PUT}"));
    km_host host = rig_host("a.test");
    km_verdict verdict;
    km_decide_request(
        rig_task(policy),
        &(km_request_facts){
            .host = &host, .port = 443, .is_tls = true, .method = KM_SLICE("get"), .path = KM_SLICE("/")},
        &verdict);
    assert_int_equal(verdict.code, KM_E_REQUEST_NOT_ALLOWED);
    km_decide_request(
        rig_task(policy),
        &(km_request_facts){
            .host = &host, .port = 443, .is_tls = true, .method = KM_SLICE("put"), .path = KM_SLICE("/")},
        &verdict);
    assert_int_equal(verdict.code, KM_E_DENIED_BY_RULE);
}

TEST(an_address_needs_its_own_rule_and_a_private_one_a_grant_too) {
    POLICY *policy = rig_policy(
        TASK("allow: ['*', 203.0.113.1, '2001:db8::1', 10.0.0.1, 10.1.0.1], private: 10.1.0.0/16"));
    POLICY *closed = rig_policy(TASK("allow: 203.0.113.1, deny: '*'"));
    EXPECT(policy, {"GET http://203.0.113.2/", "host-not-allowed"},
           {"GET http://0xcb007101/", "allowed allow[1]"},
           {"GET http://[2001:DB8:0::1]/", "allowed allow[2]"}, {"GET http://10.0.0.1/", "private-address"},
           {"GET http://10.1.0.1/", "allowed allow[4]"}, {"GET http://10.1.0.2/", "host-not-allowed"});
    EXPECT(closed, {"GET http://203.0.113.1/", "denied-by-rule deny[0]"});
}

TEST(metadata_is_refused_before_any_rule) {
    POLICY *policy =
        rig_policy(TASK("allow: ['*', google.internal], deny: metadata.goog, private: [0.0.0.0/0, '::/0']"));
    EXPECT(policy, {"GET http://169.254.169.254/", "metadata"}, {"GET http://2852039166/", "metadata"},
           {"GET http://[64:ff9b::a9fe:a9fe]/", "metadata"},
           {"GET http://Metadata.Google.Internal./", "metadata"}, {"GET http://x.metadata.goog/", "metadata"},
           {"GET http://metadata.azure.internal:81/", "metadata"},
           {"GET http://xmetadata.google.internal/", "allowed allow[0]"});
}

TEST(a_name_or_connection_is_refused_only_if_every_request_would_be) {
    POLICY *policy = rig_policy(
        TASK("allow: [{host: a.test, ports: [81, 82], methods: GET, paths: /x}, b.test],"
             "deny: ['a.test:82', {host: a.test, methods: PUT}, {host: a.test, paths: /y}, x.b.test]"));
    static const struct {
        const char *host;
        uint16_t port;
        km_code name, connection;
    } cases[] = {
        {"a.test", 81, KM_E_NONE, KM_E_NONE},
        {"a.test", 82, KM_E_NONE, KM_E_DENIED_BY_RULE},
        {"a.test", 443, KM_E_NONE, KM_E_PORT_NOT_ALLOWED},
        {"a.test", 0, KM_E_NONE, KM_E_PORT_NOT_ALLOWED},
        {"x.b.test", 443, KM_E_DENIED_BY_RULE, KM_E_DENIED_BY_RULE},
        {"c.test", 443, KM_E_HOST_NOT_ALLOWED, KM_E_HOST_NOT_ALLOWED},
        {"metadata.goog", 80, KM_E_METADATA, KM_E_METADATA},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        km_host host = rig_host(cases[i].host);
        km_verdict verdict;
        km_decide_name(rig_task(policy), &host, &verdict);
        assert_int_equal(verdict.code, cases[i].name);
        km_decide_connection(rig_task(policy), &host, cases[i].port, &verdict);
        assert_int_equal(verdict.code, cases[i].connection);
    }
}

TEST(a_key_goes_only_to_its_hosts_over_tls_and_never_with_trace) {
    POLICY *policy = rig_policy("{version: 1, secrets: {A: {hosts: [a.test, '*.b.test', 'c.test:8443']}, B: "
                                "{hosts: a.test, plaintext: true}}}");
    static const struct {
        const char *request;
        km_code code;
    } cases[] = {
        {"GET https://A.test:9/", KM_E_NONE},
        {"GET https://x.a.test/", KM_E_SECRET_WRONG_HOST},
        {"GET https://x.y.b.test/", KM_E_NONE},
        {"GET https://b.test/", KM_E_SECRET_WRONG_HOST},
        {"GET https://xb.test/", KM_E_SECRET_WRONG_HOST},
        {"GET https://c.test:8443/", KM_E_NONE},
        {"GET https://c.test/", KM_E_SECRET_WRONG_HOST},
        {"GET http://a.test:443/", KM_E_SECRET_PLAINTEXT},
        {"TRACE https://a.test/", KM_E_REQUEST_NOT_ALLOWED},
        {"TRACE http://d.test/", KM_E_SECRET_WRONG_HOST},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_int_equal(rig_decide_secret(&policy->secrets[0], cases[i].request).code, cases[i].code);
    assert_int_equal(rig_decide_secret(&policy->secrets[1], "GET http://a.test/").decision, KM_ALLOW);
}

TEST(a_rule_at_every_level_of_the_longest_name_is_found) {
    KM_AUTO(km_buffer_drop) km_buffer name = {0};
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_buffer_add_text(&text, "{version: 1, tasks: {default: {allow: [");
    for (int i = 0; i < 127; i++) {
        km_buffer_add_text(&name, "a.");
        km_buffer_format(&text, "%s, ", km_buffer_text(&name));
    }
    km_buffer_add_text(&text, "'*']}}}");
    POLICY *policy = rig_policy(km_buffer_text(&text));
    km_host host = rig_host(km_buffer_text(&name));
    km_verdict verdict;
    km_decide_name(rig_task(policy), &host, &verdict);
    assert_string_equal(verdict.rule, "allow[0]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_allowed_without_a_rule),
        cmocka_unit_test(a_name_covers_its_subdomains_but_no_look_alike),
        cmocka_unit_test(methods_or_paths_narrow_an_allow_to_its_exact_host_but_not_a_deny),
        cmocka_unit_test(an_allow_has_the_web_ports_and_a_deny_all_unless_they_are_named),
        cmocka_unit_test(one_rule_must_cover_the_whole_request),
        cmocka_unit_test(deny_wins_and_the_first_matching_rule_is_named),
        cmocka_unit_test(a_method_in_lower_case_meets_a_deny_but_no_allow),
        cmocka_unit_test(an_address_needs_its_own_rule_and_a_private_one_a_grant_too),
        cmocka_unit_test(metadata_is_refused_before_any_rule),
        cmocka_unit_test(a_name_or_connection_is_refused_only_if_every_request_would_be),
        cmocka_unit_test(a_key_goes_only_to_its_hosts_over_tls_and_never_with_trace),
        cmocka_unit_test(a_rule_at_every_level_of_the_longest_name_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
