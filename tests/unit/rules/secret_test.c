#include "tests/unit/rules/rig.h"

#define SECRET(keys) "{version: 1, secrets: {A: {hosts: a.test, " keys "}}}"
#define OAUTH2(keys) SECRET("type: oauth2, token_url: 'https://auth.test:444/t?x=1', client_id: app, " keys)
#define IN_ONE_TASK(a, b)                                                                                    \
    "{version: 1, secrets: {A: {hosts: a.test, " a "}, B: {hosts: b.test, " b                                \
    "}}, tasks: {t: {secrets: [A, B]}}}"

TEST(a_source_gives_its_file_and_its_items) {
    static const char *const cases[][3] = {
        {SECRET("from: 'dotenv:.env'"), "/etc/keymoat/.env", "A"},
        {SECRET("from: 'dotenv:~/a b.env#B'"), "/home/u/a b.env", "B"},
        {SECRET("type: aws, from: 'json:/c#/role'"), "/c",
         "/role/AccessKeyId /role/SecretAccessKey /role/SessionToken /role/Expiration"},
        {SECRET("type: login, from: 'json:/c#/t/accessToken', also: /x"), "/c",
         "/t/accessToken /x /t/access_token /t/refreshToken /t/refresh_token /t/idToken /t/id_token "
         "/t/expiresAt /t/expires_at /t/expiry_date"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        POLICY *policy = rig_policy(cases[i][0]);
        assert_string_equal(policy->secrets[0].from.path, cases[i][1]);
        rig_expect_strings(&policy->secrets[0].from.items, cases[i][2]);
    }
}

TEST(a_commands_paths_start_at_the_policy) {
    POLICY *policy = rig_policy(SECRET("from: 'exec: bin/get  ../a b/c ~/d \"x|y\"'"));
    rig_expect_strings(&policy->secrets[0].from.words,
                       "/etc/keymoat/bin/get /etc/keymoat/../a b/c /home/u/d x|y");
}

TEST(a_refresh_token_needs_no_client_secret) {
    POLICY *policy = rig_policy(OAUTH2("refresh_token: 'file:/t', scope: [a, b], client_auth: body"));
    const km_secret_spec *secret = &policy->secrets[0];
    assert_true(secret->from.kind == KM_SOURCE_NONE && secret->sends_client_in_body);
    assert_int_equal(secret->token_url->port, 444);
    assert_string_equal(secret->token_url->target, "/t?x=1");
    assert_string_equal(secret->scope, "a b");
}

TEST(keys_that_make_no_sense_together_are_refused) {
    static const char *const cases[][2] = {
        {SECRET("from: 'json:a.json'"), "a JSON pointer"},
        {SECRET("from: 'json:a.json#/a~2'"), "~0"},
        {SECRET("from: 'dotenv:.env#a-b'"), "a variable's name"},
        {SECRET("from: 'exec:'"), "needs a command"},
        {SECRET("from: 'exec:a | b'"), "sh -c"},
        {SECRET("from: 'exec:echo $A'"), "sh -c"},
        {SECRET("from: 'exec:echo \"$A\"'"), "sh -c"},
        {SECRET("from: 'exec:A=b c'"), "exec:env"},
        {SECRET("from: 'exec:a \"b'"), "never closed"},
        {SECRET("refresh: 0.5s"), "at least 1s"},
        {SECRET("timeout: 2h"), "at most 1h"},
        {SECRET("headers: [Host]"), "can't carry a key"},
        {SECRET("headers: ['a: b']"), "no colon"},
        {SECRET("query: 'a=b'"), "'query' takes names"},
        {SECRET("foreign: yes"), "deny or allow"},
        {SECRET("type: gcp"), "aws, oauth2 or login"},
        {SECRET("type: aws, as: B"), "can't have 'as'"},
        {SECRET("type: aws, from: 'env:B'"), "three keys"},
        {SECRET("type: login"), "a login needs"},
        {SECRET("type: oauth2"), "needs the keys 'token_url'"},
        {SECRET("type: oauth2, token_url: 'http://a.test'"), "must be https"},
        {SECRET("type: oauth2, token_url: 'https://169.254.169.254/'"), "metadata"},
        {SECRET("client_id: app"), "needs 'type: oauth2'"},
        {SECRET("from: 'json:a#/b', also: /c"), "needs 'type: login'"},
        {OAUTH2("refresh_token: 'dotenv:.env'"), "must name its variable"},
        {IN_ONE_TASK("as: KEY", "as: KEY"), "KEY can't have two values"},
        {IN_ONE_TASK("as: B", "git: true"), "B can't have two values"},
        {IN_ONE_TASK("type: aws", "type: aws"), "AWS_ACCESS_KEY_ID can't have two values"},
    };
    REFUSED(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_source_gives_its_file_and_its_items),
        cmocka_unit_test(a_commands_paths_start_at_the_policy),
        cmocka_unit_test(a_refresh_token_needs_no_client_secret),
        cmocka_unit_test(keys_that_make_no_sense_together_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
