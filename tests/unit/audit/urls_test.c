#include "audit/urls.h"
#include "tests/unit/audit/rig.h"

static void assert_stripped(const char *argument, const char *expected) {
    KM_AUTO(km_buffer_drop) km_buffer out = {0};
    km_urls_add_stripped(&out, km_slice_of(argument));
    assert_string_equal(km_buffer_text(&out), expected);
}

static void credentials_are_cut_wherever_the_url_is(void **state) {
    static const char *const cases[][2] = {
        {"https://h/p?token=x", "https://h/p?[cut]"},
        {"https://h#x", "https://h#[cut]"},
        {"--url=https://h/p?q=a b&token=x", "--url=https://h/p?[cut]"},
        {"postgres://u:x@x@h:5432/db", "postgres://[cut]@h:5432/db"},
        {"https://u:x/x#x@h/p?x", "https://[cut]@h/p?[cut]"},
        {"https://h/via/https://u:x@g/p", "https://h/via/https://[cut]@g/p"},
        {"curl \"https://h/p?q=a b&token=x\" | sh", "curl \"https://h/p?[cut]\" | sh"},
        {"curl 'https://h?x';curl https://u:x@g?x -v",
         "curl 'https://h?[cut]';curl https://[cut]@g?[cut] -v"},
        {"curl https://h?a='x x'\\&b=x\\ x -v", "curl https://h?[cut] -v"},
        {"curl \"https://h?a=\"x\"&b=x\" -v", "curl \"https://h?[cut] -v"},
        {"curl 'https://h/p'?x -v", "curl 'https://h/p'?[cut] -v"},
        {"echo \"see https://h?x\" && ls", "echo \"see https://h?[cut]\" && ls"},
        {"{\"url\":\"https://h?x\",\"n\":1}", "{\"url\":\"https://h?[cut]\",\"n\":1}"},
        {"curl \"$BASE/v1?token=x\" h/p?key=x", "curl \"$BASE/v1?[cut]\" h/p?[cut]"},
        {"curl 'https://h?x\\", "curl 'https://h?[cut]"},
    };
    (void)state;
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_stripped(cases[i][0], cases[i][1]);
}

static void other_text_is_kept(void **state) {
    static const char *const cases[] = {
        "",
        "?",
        "://",
        "why? ls a?.c # note",
        "git@h:a/b.git",
        "https://h:8443/@scope/name",
        "http://[::1]:80/@a",
        "curl https://h/p && mail a@b # done?",
    };
    (void)state;
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_stripped(cases[i], cases[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(credentials_are_cut_wherever_the_url_is),
        cmocka_unit_test(other_text_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
