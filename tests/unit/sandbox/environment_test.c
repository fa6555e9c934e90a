#include "sandbox/environment.h"

#include "tests/unit/sandbox/rig.h"

static km_strings words(const char *text) {
    km_strings list = {0};
    for (km_slice rest = km_slice_of(text); rest.len > 0;)
        km_strings_add(&list, km_slice_word(&rest));
    return list;
}

static km_strings compose(const char *outer, const char *pass, const char *set) {
    KM_AUTO(km_strings_drop) km_strings outer_list = words(outer);
    KM_AUTO(km_strings_drop) km_strings pass_list = words(pass);
    KM_AUTO(km_strings_drop) km_strings set_list = words(set);
    km_strings environment = {0};
    km_environment_compose(outer_list.items, "/home/me", &pass_list, &set_list, &environment);
    return environment;
}

static void only_standard_and_named_variables_pass(void **state) {
    (void)state;
    KM_AUTO(km_strings_drop)
    km_strings environment =
        compose("TERM=a=b LC_ALL=C EDITOR=ed EDITORS=x TERMINAL=x LD_PRELOAD=x TZ", "EDITOR", "");
    assert_string_equal(km_environment_get(&environment, "TERM"), "a=b");
    assert_string_equal(km_environment_get(&environment, "LC_ALL"), "C");
    assert_string_equal(km_environment_get(&environment, "EDITOR"), "ed");
    assert_string_equal(km_environment_get(&environment, "HOME"), "/home/me");
    assert_string_equal(km_environment_get(&environment, "PATH"), "/usr/local/bin:/usr/bin:/bin");
    assert_null(km_environment_get(&environment, "EDITORS"));
    assert_null(km_environment_get(&environment, "TERMINAL"));
    assert_null(km_environment_get(&environment, "LD_PRELOAD"));
    assert_false(km_strings_has(&environment, "TZ"));
}

static void a_fake_replaces_every_copy_of_a_passed_variable(void **state) {
    (void)state;
    KM_AUTO(km_strings_drop)
    km_strings environment = compose("KEY=real KEY=real", "KEY", "KEY=fake PIP_CERT=mine");
    assert_false(km_strings_has(&environment, "KEY=real"));
    assert_string_equal(km_environment_get(&environment, "KEY"), "fake");
    assert_string_equal(km_environment_get(&environment, "PIP_CERT"), "mine");
}

static void passed_variables_do_not_undo_the_trust_in_the_ca(void **state) {
    (void)state;
    KM_AUTO(km_strings_drop)
    km_strings environment =
        compose("SSL_CERT_FILE=/host JAVA_TOOL_OPTIONS=-Xmx1g", "SSL_CERT_FILE JAVA_TOOL_OPTIONS", "");
    assert_string_equal(km_environment_get(&environment, "SSL_CERT_FILE"),
                        "/etc/ssl/certs/ca-certificates.crt");
    assert_string_equal(km_environment_get(&environment, "JAVA_TOOL_OPTIONS"),
                        "-Xmx1g -Djavax.net.ssl.trustStore=/etc/ssl/certs/java/cacerts");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_standard_and_named_variables_pass),
        cmocka_unit_test(a_fake_replaces_every_copy_of_a_passed_variable),
        cmocka_unit_test(passed_variables_do_not_undo_the_trust_in_the_ca),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
