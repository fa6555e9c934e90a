#include "tests/unit/rules/rig.h"

#define JUDGED(judge, keys)                                                                                  \
    "{version: 1, ca: ca, secrets: {K: {hosts: 'api.test:443'}}, judge: {proxy: 'http://j.test'" judge "},"  \
    " tasks: {default: {" keys "}}}"

static bool is_judged(const km_policy *policy, const char *request) {
    return rig_decide(policy, request).needs_judge;
}

TEST(the_judge_is_described_and_its_token_is_a_source) {
    POLICY *policy = rig_policy(
        "{version: 1, ca: ca, upstream: {proxy: 'http://u:p@corp.test'}, secrets: {K: {hosts: a.test}},"
        " judge: {proxy: 'HTTP://[::1]:8081/', auth: 'env:T', ca: j.pem, return: '[2001:DB8::7]:443'},"
        " tasks: {default: {judge: true}, plain: {}}}");
    assert_string_equal(policy->judge.proxy_host.text, "::1");
    assert_int_equal(policy->judge.proxy_port, 8081);
    assert_string_equal(policy->judge.ca_path, "/etc/keymoat/j.pem");
    assert_string_equal(policy->judge.return_address, "[2001:db8::7]:443");
    assert_string_equal(policy->ca_folder, "/etc/keymoat/ca");
    assert_int_equal(km_policy_source_count(policy), 4);
    assert_ptr_equal(km_policy_source(policy, 2, NULL), &policy->upstream.proxy_auth->from);
    assert_ptr_equal(km_policy_source(policy, 3, NULL), &policy->judge.auth->from);
    assert_true(km_task_loads(policy, &policy->tasks[0], policy->judge.auth));
    assert_false(km_task_loads(policy, &policy->tasks[1], policy->judge.auth));
}

TEST(no_broader_rule_or_other_spelling_avoids_the_judge) {
    POLICY *policy = rig_policy(JUDGED(
        "",
        "allow: [{host: a.test, judge: false}, {host: a.test, methods: GET, paths: '/j/**', judge: true}],"
        "escalate: [{host: a.test, paths: [/j/ask, /ask]}, {host: b.test, judge: true}],"
        "deny: {host: a.test, paths: /j/no}"));
    assert_true(rig_task(policy)->uses_judge);
    assert_true(is_judged(policy, "GET https://a.test/j/x"));
    assert_true(is_judged(policy, "HEAD https://a.test//J;v/x"));
    assert_true(is_judged(policy, "GET https://a.test/j/ask"));
    assert_true(is_judged(policy, "GET https://b.test/"));
    assert_false(is_judged(policy, "GET https://a.test/ask"));
    assert_false(is_judged(policy, "GET https://a.test/other"));
    assert_false(is_judged(policy, "POST https://a.test/j/x"));
    assert_false(is_judged(policy, "GET https://a.test/j/no"));
}

TEST(a_tasks_judge_holds_for_every_request_and_tool) {
    POLICY *policy = rig_policy(
        JUDGED("", "judge: true, otherwise: escalate, tools: {t: {}},"
                   "allow: [{host: a.test, judge: false}, {host: pin.test, protocol: tls, judge: false}]"));
    assert_true(is_judged(policy, "GET https://a.test/"));
    assert_true(is_judged(policy, "GET https://unnamed.test/"));
    assert_false(is_judged(policy, "CONNECT tls://pin.test"));
    assert_true(rig_task(policy)->tools[0].judges_all && rig_task(policy)->tools[0].uses_judge);
}

TEST(a_tool_uses_the_judge_if_a_rule_that_holds_for_it_does) {
    POLICY *policy =
        rig_policy(JUDGED("", "allow: {host: a.test, judge: true}, tools: {same: {}, own: {allow: a.test}}"));
    assert_true(rig_task(policy)->tools[0].uses_judge);
    assert_false(rig_task(policy)->tools[1].uses_judge);
}

TEST(a_key_meets_the_judge_only_as_a_fake_or_on_trust) {
    static const char *const accepted[] = {
        JUDGED(", return: '192.0.2.7:443'", "judge: true, secrets: K"),
        JUDGED(", trusted: true", "judge: true, secrets: K"),
        JUDGED("", "secrets: K, allow: [api.test, {host: other.test, judge: true}, {host: 'api.test:8443', "
                   "judge: true}]"),
    };
    for (size_t i = 0; i < KM_COUNT(accepted); i++)
        km_policy_release(rig_policy(accepted[i]));
    static const char *const cases[][2] = {
        {JUDGED("", "judge: true, secrets: K"), "the judge would see the real key of K in task default"},
        {JUDGED(", trusted: false", "secrets: K, allow: {host: '*', judge: true}"), "real key of K"},
        {JUDGED("", "secrets: K, escalate: {host: api.test, judge: true}"), "real key of K"},
        {JUDGED("", "allow: {host: api.test, judge: true}, tools: {t: {secrets: K}}"),
         "K in task default (tool t)"},
    };
    REFUSED(cases);
}

TEST(an_option_cannot_send_a_key_to_the_judge_or_its_token_elsewhere) {
    const km_policy *policy = NULL;
    km_error err;
    const char *text = JUDGED(", auth: 'env:T'", "judge: true");
    assert_true(
        km_failed(rig_parse(text, &(km_policy_options){.secrets = WORDS("N@a.test")}, &policy, &err)));
    assert_non_null(strstr(err.reason, "--secret: the judge would see the real key of N"));
    assert_true(
        km_failed(rig_parse(text, &(km_policy_options){.secrets = WORDS("T@a.test")}, &policy, &err)));
    assert_non_null(strstr(err.reason, "T holds judge.auth"));
}

TEST(a_judge_that_could_not_be_asked_is_an_error) {
    static const char *const cases[][2] = {
        {TASK("judge: true"), "needs a judge"},
        {TASK("allow: {host: a.test, judge: true}"), "needs a judge"},
        {JUDGED("", "deny: {host: a.test, judge: true}"), "a deny rule has no 'judge'"},
        {JUDGED("", "allow: {host: a.test, protocol: tls, judge: true}"), "the judge can't be asked"},
        {JUDGED("", "allow: {host: a.test, protocol: tls}, escalate: {host: a.test, judge: true}"),
         "overlaps escalate[0]"},
        {JUDGED("", "judge: true, allow: {host: a.test, protocol: tls}"), "give the rule 'judge: false'"},
        {JUDGED("", "allow: {host: a.test, protocol: tls}, tools: {t: {judge: true}}"),
         "give the rule 'judge: false'"},
        {JUDGED("", "judge: true, tools: {t: {judge: false}}"), "can't switch off"},
        {JUDGED(", auth: 'env:T'", "env: {pass: T}"), "belongs to the secret judge.auth"},
        {JUDGED(", auth: hunter2", ""), "the key itself never goes in a policy"},
        {JUDGED(", auth: 'dotenv:.env'", ""), "must name its variable"},
        {JUDGED(", return: 'back.test:443'", ""), "ADDRESS:PORT"},
        {JUDGED(", return: 192.0.2.7", ""), "ADDRESS:PORT"},
        {"{version: 1, judge: {proxy: 'http://j.test', return: '192.0.2.7:443'}}", "needs a lasting CA"},
        {"{version: 1, judge: {proxy: 'https://j.test'}}", "http://HOST[:PORT]"},
        {"{version: 1, judge: {proxy: 'http://hunter2:@j.test'}}", "a token goes in 'auth'"},
        {"{version: 1, judge: {trusted: true}}", "needs the key 'proxy'"},
    };
    REFUSED(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_judge_is_described_and_its_token_is_a_source),
        cmocka_unit_test(no_broader_rule_or_other_spelling_avoids_the_judge),
        cmocka_unit_test(a_tasks_judge_holds_for_every_request_and_tool),
        cmocka_unit_test(a_tool_uses_the_judge_if_a_rule_that_holds_for_it_does),
        cmocka_unit_test(a_key_meets_the_judge_only_as_a_fake_or_on_trust),
        cmocka_unit_test(an_option_cannot_send_a_key_to_the_judge_or_its_token_elsewhere),
        cmocka_unit_test(a_judge_that_could_not_be_asked_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
