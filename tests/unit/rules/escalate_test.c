#include "base/memory.h"
#include "rules/command.h"
#include "tests/unit/rules/rig.h"

TEST(deny_comes_before_escalate_and_escalate_before_allow) {
    POLICY *policy = rig_policy(
        TASK("allow: a.test, deny: {host: a.test, paths: /never},"
             "escalate: [{host: a.test, methods: POST}, {id: b, host: 'b.test:443', methods: PUT}]"));
    EXPECT(policy, {"GET https://a.test/", "allowed allow[0]"},
           {"POST https://a.test/", "approval-needed escalate[0]"},
           {"POST https://x.a.test/", "approval-needed escalate[0]"},
           {"POST https://a.test:8443/", "approval-needed escalate[0]"},
           {"POST https://a.test/never", "denied-by-rule deny[0]"},
           {"PUT https://b.test/", "approval-needed b"}, {"GET https://b.test/", "request-not-allowed"},
           {"PUT http://b.test/", "port-not-allowed"}, {"PUT https://c.test/", "host-not-allowed"});
    assert_int_equal(rig_decide(policy, "POST https://a.test/").decision, KM_ESCALATE);
    assert_int_equal(rig_task(policy)->approval_timeout_ms, 5 * 60 * 1000);
}

TEST(no_spelling_slips_past_an_escalate_rule) {
    POLICY *policy = rig_policy(TASK("allow: [a.test, 203.0.113.1], escalate: [{host: a.test, methods: GET, "
                                     "paths: '/admin/**'}, {host: '*', methods: DELETE}]"));
    static const char *const paths[] = {"/admin",    "/ADMIN/x",   "/%61dmin/x",
                                        "//admin/x", "/admin;a/x", "/admin\\x"};
    for (size_t i = 0; i < KM_COUNT(paths); i++) {
        KM_AUTO(km_free_drop) char *request = km_format("HEAD https://a.test%s", paths[i]);
        EXPECT(policy, {request, "approval-needed escalate[0]"});
    }
    EXPECT(policy, {"GET https://a.test/x/../admin/x", "request-not-allowed"},
           {"GET https://a.test/admin/%2e%2e/x", "request-not-allowed"},
           {"GET https://a.test/other", "allowed allow[0]"},
           {"DELETE https://203.0.113.1/", "approval-needed escalate[1]"});
}

static km_verdict decide_reach(const km_policy *policy, const char *name, uint16_t port) {
    km_host host = rig_host(name);
    km_verdict verdict;
    if (port == 0)
        km_decide_name(rig_task(policy), &host, &verdict);
    else
        km_decide_connection(rig_task(policy), &host, port, &verdict);
    return verdict;
}

TEST(names_and_connections_get_as_far_as_the_request) {
    POLICY *ruled = rig_policy(TASK("escalate: [a.test, {host: 'b.test:443', paths: /x}], deny: no.a.test"));
    POLICY *open = rig_policy(TASK("otherwise: escalate, deny: no.a.test"));
    const km_policy *policies[] = {ruled, open};
    for (size_t i = 0; i < KM_COUNT(policies); i++)
        for (uint16_t port = 0; port <= 443; port += 443) {
            assert_int_equal(decide_reach(policies[i], "a.test", port).decision, KM_ALLOW);
            assert_int_equal(decide_reach(policies[i], "b.test", port).decision, KM_ALLOW);
            assert_int_equal(decide_reach(policies[i], "b.test", port).protocol, KM_PROTOCOL_HTTP);
            assert_int_equal(decide_reach(policies[i], "no.a.test", port).code, KM_E_DENIED_BY_RULE);
        }
    assert_int_equal(decide_reach(ruled, "b.test", 80).code, KM_E_PORT_NOT_ALLOWED);
    assert_int_equal(decide_reach(ruled, "c.test", 0).code, KM_E_HOST_NOT_ALLOWED);
}

TEST(a_relay_is_escalated_as_a_whole) {
    POLICY *policy = rig_policy(
        TASK("allow: [{host: db.test, ports: [5432, 5433], protocol: tcp}, "
             "{host: pin.test, protocol: tls}], escalate: ['db.test:5432', pin.test], otherwise: escalate"));
    EXPECT(policy, {"CONNECT tcp://db.test:5432", "approval-needed escalate[0]"},
           {"CONNECT tcp://db.test:5433", "allowed allow[0]"},
           {"CONNECT tls://pin.test", "approval-needed escalate[1]"},
           {"CONNECT tcp://pin.test:443", "protocol-not-allowed"},
           {"GET http://pin.test:443/", "protocol-not-allowed"},
           {"CONNECT tcp://other.test:22", "protocol-not-allowed"});
    assert_int_equal(decide_reach(policy, "db.test", 5432).protocol, KM_PROTOCOL_TCP);
    assert_int_equal(decide_reach(policy, "pin.test", 0).decision, KM_ALLOW);
}

TEST(otherwise_overrides_no_refusal_but_the_default_one) {
    POLICY *policy = rig_policy(
        "{version: 1, upstream: {hosts: {inner.test: 10.0.0.1}},"
        " secrets: {K: {type: oauth2, token_url: 'https://auth.test/token', client_id: c, hosts: a.test}},"
        " tasks: {default: {secrets: K, otherwise: escalate, allow: {host: a.test, paths: /ok}, deny: "
        "no.test}}}");
    EXPECT(policy, {"GET https://a.test/ok", "allowed allow[0]"},
           {"GET https://a.test/other", "approval-needed"}, {"GET http://b.test:8080/", "approval-needed"},
           {"GET https://203.0.113.1/", "approval-needed"},
           {"GET https://no.test/", "denied-by-rule deny[0]"},
           {"GET https://a.test/x/../ok", "request-not-allowed"},
           {"GET https://a.test:8443/x/../ok", "request-not-allowed"},
           {"GET https://10.0.0.1/", "private-address"}, {"GET https://inner.test/", "private-address"},
           {"POST https://auth.test/token", "denied-by-rule"});
}

TEST(a_tool_adds_to_what_its_task_escalates) {
    POLICY *policy = rig_policy(
        TASK("escalate: a.test, otherwise: escalate, approval_timeout: 90s, tools: {"
             "same: {}, own: {allow: a.test, escalate: b.test, otherwise: deny, approval_timeout: 1s}}"));
    const km_task *same = &rig_task(policy)->tools[0];
    const km_task *own = &rig_task(policy)->tools[1];
    assert_true(same->escalates_otherwise && same->approval_timeout_ms == 90000 &&
                own->approval_timeout_ms == 1000);
    EXPECT_IN(policy, own, {"GET https://a.test/", "approval-needed escalate[0]"},
              {"GET https://b.test/", "approval-needed tools.own.escalate[0]"},
              {"GET https://c.test/", "host-not-allowed"});
}

static void expect_exec(const char *task, km_exec_facts facts, km_decision decision, const char *rule) {
    POLICY *policy = rig_policy(task);
    km_verdict verdict;
    km_decide_command(rig_task(policy), &facts, &verdict);
    assert_int_equal(verdict.decision, decision);
    assert_string_equal(verdict.rule, rule);
}

TEST(a_command_rule_that_escalates_beats_a_broader_one) {
    const char *both = TASK("commands: [git, {run: git, args: [push, '...'], escalate: true}]");
    const char *alone = TASK("commands: {run: git, args: [push, '...'], escalate: true}");
    km_exec_facts renamed = GIT("origin");
    renamed.program.called = (km_strings){0};
    expect_exec(both, GIT("log"), KM_ALLOW, "commands[0]");
    expect_exec(both, GIT("push", "origin"), KM_ESCALATE, "commands[1]");
    expect_exec(both, renamed, KM_ESCALATE, "commands[1]");
    expect_exec(alone, GIT("push"), KM_ESCALATE, "commands[0]");
    expect_exec(alone, GIT("log"), KM_DENY, "");
    expect_exec(alone, renamed, KM_DENY, "");
}

TEST(a_script_is_escalated_however_it_is_started) {
    km_exec_facts facts = {
        .argv = WORDS("sh", "ship"), .program = NAMED("sh"), .script = NAMED("ship"), .script_at = 1};
    for (int way = 0; way < 4; way++) {
        facts.is_script_executed = (way & 1) != 0;
        facts.is_script_fixed = (way & 2) != 0;
        expect_exec(TASK("commands: [sh, {run: ship, escalate: true}]"), facts, KM_ESCALATE, "commands[1]");
        expect_exec(TASK("commands: [ship, {run: sh, escalate: true}]"), facts,
                    facts.is_script_fixed ? KM_ALLOW : KM_ESCALATE,
                    facts.is_script_fixed ? "commands[0]" : "commands[1]");
    }
}

TEST(otherwise_covers_commands_that_a_rule_could_have_allowed) {
    km_exec_facts barred = GIT("log");
    barred.refusal = (char *)"it has no file";
    expect_exec(TASK("otherwise: escalate, commands: sh"), GIT("log"), KM_ESCALATE, "");
    expect_exec(TASK("otherwise: escalate, commands: git"), GIT("log"), KM_ALLOW, "commands[0]");
    expect_exec(TASK("otherwise: escalate"), GIT("log"), KM_ALLOW, "");
    expect_exec(TASK("otherwise: escalate, commands: sh"), barred, KM_DENY, "");
    expect_exec(TASK("otherwise: escalate, commands: sh"), (km_exec_facts){0}, KM_DENY, "");
}

TEST(what_could_not_be_asked_about_is_an_error) {
    static const char *const cases[][2] = {
        {TASK("escalate: {host: a.test, protocol: tcp}"), "a rule under 'escalate' covers them all"},
        {TASK("allow: {host: a.test, protocol: tls}, escalate: {host: a.test, methods: POST}"),
         "overlaps escalate[0]"},
        {TASK("escalate: {host: '*', paths: /x}, tools: {t: {allow: {host: a.test, protocol: tls}}}"),
         "overlaps escalate[0]"},
        {TASK("escalate: {id: x, host: a.test}, tools: {t: {escalate: {id: x, host: b.test}}}"),
         "two rules with the id"},
        {TASK("otherwise: ask"), "'otherwise' is deny or escalate, not 'ask'"},
        {TASK("approval_timeout: 0s"), "can't be zero"},
        {TASK("approval_timeout: 30"), "such as 90s"},
    };
    REFUSED(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deny_comes_before_escalate_and_escalate_before_allow),
        cmocka_unit_test(no_spelling_slips_past_an_escalate_rule),
        cmocka_unit_test(names_and_connections_get_as_far_as_the_request),
        cmocka_unit_test(a_relay_is_escalated_as_a_whole),
        cmocka_unit_test(otherwise_overrides_no_refusal_but_the_default_one),
        cmocka_unit_test(a_tool_adds_to_what_its_task_escalates),
        cmocka_unit_test(a_command_rule_that_escalates_beats_a_broader_one),
        cmocka_unit_test(a_script_is_escalated_however_it_is_started),
        cmocka_unit_test(otherwise_covers_commands_that_a_rule_could_have_allowed),
        cmocka_unit_test(what_could_not_be_asked_about_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
