#include "tests/unit/rules/rig.h"

#define UPSTREAM(keys) "{version: 1, upstream: {" keys "}}"

TEST(the_url_gives_a_host_and_a_port) {
    POLICY *plain = rig_policy(UPSTREAM("proxy: 'HTTP://Proxy.test/'"));
    assert_true(plain->upstream.has_proxy && !plain->upstream.resolves_at_proxy);
    assert_string_equal(plain->upstream.proxy_host.text, "proxy.test");
    assert_int_equal(plain->upstream.proxy_port, 80);
    assert_null(plain->upstream.proxy_auth);
    POLICY *literal = rig_policy(UPSTREAM("resolve: proxy, proxy: 'http://[fd00::1]:3128'"));
    assert_true(literal->upstream.proxy_host.is_literal && literal->upstream.resolves_at_proxy);
    assert_int_equal(literal->upstream.proxy_port, 3128);
}

TEST(the_login_is_a_secret_of_no_task) {
    static const struct {
        const char *text;
        km_source_kind kind;
        const char *from;
    } cases[] = {
        {UPSTREAM("proxy: 'http://corp%5Cme:a:b@c%2F%25@p.test'"), KM_SOURCE_INLINE, "corp\\me:a:b@c/%"},
        {UPSTREAM("proxy: 'http://token@p.test'"), KM_SOURCE_INLINE, "token:"},
        {UPSTREAM("proxy: 'http://p.test', proxy_auth: 'env:LOGIN'"), KM_SOURCE_ENV, "LOGIN"},
        {UPSTREAM("proxy: 'http://p.test', proxy_auth: 'file:login'"), KM_SOURCE_FILE, "/etc/keymoat/login"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        POLICY *policy = rig_policy(cases[i].text);
        const km_secret_spec *auth = policy->upstream.proxy_auth;
        assert_string_equal(auth->name, "upstream.proxy_auth");
        assert_int_equal(auth->from.kind, cases[i].kind);
        const char *place = auth->from.path != NULL ? auth->from.path : auth->from.text;
        assert_string_equal(place != NULL ? place : auth->from.items.items[0], cases[i].from);
        assert_string_equal(policy->upstream.proxy_host.text, "p.test");
        assert_int_equal(policy->secret_count, 0);
    }
}

static void assert_refused(const char *text, const km_policy_options *options, const char *cause) {
    POLICY *policy = NULL;
    km_error err = {0};
    if (!km_failed(rig_parse(text, options, &policy, &err)) || strstr(err.reason, cause) == NULL ||
        strstr(err.reason, "hunter2") != NULL)
        fail_msg("%s\ngave \"%s\", not \"%s\"", text, err.reason, cause);
}

TEST(a_mistake_is_named_without_the_password) {
    static const char *const cases[][2] = {
        {UPSTREAM("proxy: 'https://me:hunter2@p.test'"), "must start with http://"},
        {UPSTREAM("proxy: 'socks5://me:hunter2@p.test'"), "must start with http://"},
        {UPSTREAM("proxy: 'me:hunter2@p.test:3128'"), "must start with http://"},
        {UPSTREAM("proxy: 'http://me:hunter2@p.test/proxy.pac'"), "no path"},
        {UPSTREAM("proxy: 'http://me:hunter2#x@p.test'"), "%23"},
        {UPSTREAM("proxy: 'http://me:hunter2'"), "needs a host"},
        {UPSTREAM("proxy: 'http://me:hunter2@p.test:0'"), "from 1 to 65535"},
        {UPSTREAM("proxy: 'http://'"), "needs a host"},
        {UPSTREAM("proxy: 'http://@p.test'"), "no USER:PASSWORD"},
        {UPSTREAM("proxy: 'http://me:hunter2%4@p.test'"), "%25"},
        {UPSTREAM("proxy: 'http://me:hunter2%0d%0a@p.test'"), "control character"},
        {UPSTREAM("proxy: 'http://me:hunter2%00@p.test'"), "control character"},
        {UPSTREAM("proxy: 'http://m%3Ae:hunter2@p.test'"), "colon"},
        {UPSTREAM("proxy: http://me:x,hunter2@p.test"), "in quotes"},
        {UPSTREAM("proxy: 'http://me:hunter2@0xa9fea9fe'"), "metadata"},
        {UPSTREAM("proxy: 'http://metadata.google.internal'"), "metadata"},
        {UPSTREAM("proxy: 'http://me:hunter2@p.test', proxy_auth: 'env:A'"), "already has a user"},
        {UPSTREAM("proxy: 'http://p.test', proxy_auth: 'me:hunter2'"), "'proxy_auth' is env:NAME, file:PATH"},
        {UPSTREAM("proxy_auth: 'env:A'"), "needs 'upstream.proxy'"},
        {UPSTREAM("resolve: proxy"), "needs 'upstream.proxy'"},
        {UPSTREAM("resolve: remote"), "local or proxy"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_refused(cases[i][0], NULL, cases[i][1]);
}

TEST(the_logins_variable_cannot_enter_the_sandbox) {
    const char *text = UPSTREAM("proxy: 'http://p.test', proxy_auth: 'env:A'");
    assert_refused(
        "{version: 1, tasks: {t: {env: {pass: A}}}, upstream: {proxy: 'http://p.test', proxy_auth: 'env:A'}}",
        NULL, "A belongs to the secret upstream.proxy_auth");
    assert_refused(text, &(km_policy_options){.env = {(char *[]){(char[]){"A"}}, 1}}, "upstream.proxy_auth");
    assert_refused(text, &(km_policy_options){.secrets = {(char *[]){(char[]){"A@a.test"}}, 1}},
                   "only to the proxy");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_url_gives_a_host_and_a_port),
        cmocka_unit_test(the_login_is_a_secret_of_no_task),
        cmocka_unit_test(a_mistake_is_named_without_the_password),
        cmocka_unit_test(the_logins_variable_cannot_enter_the_sandbox),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
