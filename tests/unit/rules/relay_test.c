#include "base/memory.h"
#include "tests/unit/rules/rig.h"

#define TCP "{host: 'db.a.test:5432', protocol: tcp}"
#define TLS "{host: pin.a.test, protocol: tls}"
#define WITH_SECRET(hosts, rule)                                                                             \
    "{version: 1, secrets: {K: {hosts: '" hosts "'}}, tasks: {default: {secrets: K, allow: " rule "}}}"

/* `cause` is NULL if the policy must be accepted. */
static void assert_parsed(const char *text, const km_policy_options *options, const char *cause) {
    POLICY *policy = NULL;
    km_error err = {0};
    bool is_refused = km_failed(rig_parse(text, options, &policy, &err));
    if (is_refused != (cause != NULL) || (is_refused && strstr(err.reason, cause) == NULL))
        fail_msg("%s\ngave \"%s\"", text, err.reason);
}

static void assert_all_parsed(const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++)
        assert_parsed(cases[i][0], NULL, cases[i][1]);
}

static km_verdict decide_connection(const km_policy *policy, const char *name, uint16_t port) {
    km_host host = rig_host(name);
    km_verdict verdict = {.protocol = KM_PROTOCOL_TLS};
    km_decide_connection(rig_task(policy), &host, port, &verdict);
    return verdict;
}

TEST(a_connection_gets_the_protocol_of_its_rule) {
    POLICY *policy = rig_policy(TASK("allow: [" TCP ", " TLS ", db.a.test], deny: old.db.a.test"));
    assert_int_equal(decide_connection(policy, "db.a.test", 5432).protocol, KM_PROTOCOL_TCP);
    assert_int_equal(decide_connection(policy, "pin.a.test", 443).protocol, KM_PROTOCOL_TLS);
    assert_int_equal(decide_connection(policy, "db.a.test", 443).protocol, KM_PROTOCOL_HTTP);
    assert_int_equal(decide_connection(policy, "pin.a.test", 80).code, KM_E_PORT_NOT_ALLOWED);
    km_verdict denied = decide_connection(policy, "old.db.a.test", 5432);
    assert_true(denied.code == KM_E_DENIED_BY_RULE && denied.protocol == KM_PROTOCOL_HTTP);
    POLICY *without_tls = rig_policy(TASK("allow: " TCP));
    assert_true(rig_task(policy)->relays_tls && !rig_task(without_tls)->relays_tls);
}

TEST(a_relay_rule_allows_the_name_but_no_request) {
    POLICY *policy = rig_policy(TASK("allow: " TLS));
    km_host host = rig_host("pin.a.test");
    km_verdict verdict;
    km_decide_name(rig_task(policy), &host, &verdict);
    assert_int_equal(verdict.decision, KM_ALLOW);
    km_decide_request(
        rig_task(policy),
        &(km_request_facts){
            .host = &host, .port = 443, .is_tls = true, .method = KM_SLICE("GET"), .path = KM_SLICE("/")},
        &verdict);
    assert_int_equal(verdict.code, KM_E_PROTOCOL_NOT_ALLOWED);
}

TEST(a_sample_is_allowed_if_a_relay_would_carry_it) {
    POLICY *policy = rig_policy(
        "{version: 1, upstream: {hosts: {own.db.a.test: 127.0.0.1}}, tasks: {default: {allow: [" TCP ", " TLS
        ", b.test, {host: '10.0.0.1:22', protocol: tcp}]}}}");
    EXPECT(policy, {"CONNECT tcp://db.a.test:5432", "allowed allow[0]"},
           {"CONNECT tls://db.a.test:5432", "allowed allow[0]"},
           {"GET http://db.a.test:5432/", "allowed allow[0]"},
           {"CONNECT tcp://db.a.test:5433", "port-not-allowed"},
           {"CONNECT tcp://own.db.a.test:5432", "private-address"},
           {"CONNECT tcp://10.0.0.1:22", "private-address"},
           {"connect TLS://pin.a.test/", "allowed allow[1]"},
           {"GET https://pin.a.test/x", "allowed allow[1]"},
           {"GET http://pin.a.test:443/", "protocol-not-allowed"},
           {"CONNECT tcp://pin.a.test:443", "protocol-not-allowed"},
           {"CONNECT tls://b.test", "protocol-not-allowed"},
           {"CONNECT tcp://b.test:80", "protocol-not-allowed"}, {"CONNECT tls://c.test", "host-not-allowed"});
}

TEST(a_relay_rule_that_could_not_work_is_refused) {
    static const char *const cases[][2] = {
        {TASK("allow: {host: a.test, protocol: tcp}"), "needs a port"},
        {TASK("allow: {host: '*', ports: 22, protocol: tcp}"), "every host"},
        {TASK("allow: {host: '*', protocol: tls}"), NULL},
        {TASK("allow: {host: a.test, ports: [22, 53], protocol: tcp}"), "port 53"},
        {TASK("allow: {host: a.test, ports: 53, protocol: tls}"), "port 53"},
        {TASK("allow: {host: a.test, protocol: tls, methods: GET}"), "can't have 'methods'"},
        {TASK("allow: {host: 'a.test:1', protocol: tcp, paths: /x}"), "can't have 'methods' or 'paths'"},
        {TASK("allow: {host: a.test, protocol: https}"), "tcp or tls, not 'https'"},
        {TASK("deny: {host: a.test, protocol: tls}"), "only an allow rule"},
        {"{version: 1, tests: {request: 'CONNECT tcp://a.test', expect: deny}}", "tcp://HOST:PORT"},
        {"{version: 1, tests: {request: 'GET tls://a.test', expect: deny}}", "CONNECT tls://"},
        {"{version: 1, tests: {request: 'CONNECT tls://a.test/x', expect: deny}}", "CONNECT tls://"},
    };
    assert_all_parsed(cases, KM_COUNT(cases));
}

TEST(a_relay_cannot_overlap_what_must_be_read) {
    static const char *const cases[][2] = {
        {TASK("\nallow: [a.test,\n " TLS "]"),
         ":3:2: the tls rule allow[1] relays port 443 unread, and overlaps allow[0] (a.test)"},
        {TASK("allow: [" TLS ", '*']"), "overlaps allow[1] (*)"},
        {TASK("allow: [" TCP ", a.test]"), NULL},
        {TASK("allow: [" TCP ", " TCP "]"), NULL},
        {TASK("allow: [" TCP ", {host: 'a.test:5432', protocol: tls}]"), "which is a tls rule"},
        {TASK("allow: " TCP ", deny: {host: a.test, methods: PUT}"), "overlaps deny[0]"},
        {TASK("allow: " TCP ", deny: {host: 'a.test:443', paths: /x}"), NULL},
        {TASK("allow: " TCP ", deny: a.test"), NULL},
        {WITH_SECRET("pin.a.test", TLS), "the secret K"},
        {WITH_SECRET("*.a.test", TLS), "the secret K"},
        {WITH_SECRET("pin.a.test:8443", TLS), NULL},
        {WITH_SECRET("db.a.test", TCP), NULL},
        {WITH_SECRET("db.a.test:5432", TCP), "the secret K"},
        {"{version: 1, secrets: {K: {hosts: pin.a.test}}, tasks: {t: {allow: " TLS "}, u: {secrets: K}}}",
         NULL},
    };
    assert_all_parsed(cases, KM_COUNT(cases));
}

TEST(options_cannot_overlap_a_relay) {
    assert_parsed(TASK("allow: " TLS), &(km_policy_options){.allow = {(char *[]){(char[]){"a.test"}}, 1}},
                  "--allow: the tls rule");
    assert_parsed(TASK("allow: " TLS),
                  &(km_policy_options){.secrets = {(char *[]){(char[]){"K@pin.a.test"}}, 1}},
                  "--secret: the tls rule");
    assert_parsed(TASK("allow: " TCP), &(km_policy_options){.allow = {(char *[]){(char[]){"a.test"}}, 1}},
                  NULL);
}

static const char *const patterns[] = {"'*'",        "a.test",     "a.test, subdomains: false",
                                       "'*.a.test'", "x.a.test",   "'*.x.a.test'",
                                       "xa.test",    "203.0.113.1"};

static unsigned hosts_covered(const char *list, const char *pattern) {
    static const char *const hosts[] = {"a.test",  "x.a.test", "y.a.test",   "y.x.a.test",
                                        "xa.test", "b.test",   "203.0.113.1"};
    KM_AUTO(km_free_drop) char *text = km_format(TASK("%s: {host: %s}"), list, pattern);
    POLICY *policy = rig_policy(text);
    unsigned covered = 0;
    for (size_t i = 0; i < KM_COUNT(hosts); i++)
        covered |= (unsigned)(decide_connection(policy, hosts[i], 443).rule[0] != '\0') << i;
    return covered;
}

TEST(two_patterns_overlap_exactly_when_some_host_matches_both) {
    for (size_t i = 0; i < KM_COUNT(patterns); i++)
        for (size_t j = 0; j < KM_COUNT(patterns); j++) {
            unsigned relayed = hosts_covered("allow", patterns[i]);
            KM_AUTO(km_free_drop)
            char *allowing =
                km_format(TASK("allow: [{protocol: tls, host: %s}, {host: %s}]"), patterns[i], patterns[j]);
            KM_AUTO(km_free_drop)
            char *denying =
                km_format(TASK("allow: {protocol: tls, host: %s}, deny: {methods: PUT, host: %s}"),
                          patterns[i], patterns[j]);
            assert_parsed(allowing, NULL,
                          (relayed & hosts_covered("allow", patterns[j])) != 0 ? "overlaps" : NULL);
            assert_parsed(denying, NULL,
                          (relayed & hosts_covered("deny", patterns[j])) != 0 ? "overlaps" : NULL);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_connection_gets_the_protocol_of_its_rule),
        cmocka_unit_test(a_relay_rule_allows_the_name_but_no_request),
        cmocka_unit_test(a_sample_is_allowed_if_a_relay_would_carry_it),
        cmocka_unit_test(a_relay_rule_that_could_not_work_is_refused),
        cmocka_unit_test(a_relay_cannot_overlap_what_must_be_read),
        cmocka_unit_test(options_cannot_overlap_a_relay),
        cmocka_unit_test(two_patterns_overlap_exactly_when_some_host_matches_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
