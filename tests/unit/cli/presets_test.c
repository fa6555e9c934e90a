#include "rules/presets/presets.h"

#include "base/memory.h"
#include "cli/policy_test.h"
#include "rules/likeness.h"
#include "rules/presets/blanks.h"
#include "tests/unit/base/rig.h"

#define POLICY KM_AUTO(km_policy_drop) const km_policy

static const km_policy *parse(const km_preset *preset, const char *registry) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    const km_policy *policy = NULL;
    km_error err;
    if (km_failed(km_preset_write(preset, registry, &text, &err)) ||
        km_failed(km_policy_parse(&(km_policy_file){km_buffer_slice(&text), preset->name, "/p", "/home/u"},
                                  NULL, &policy, &err)))
        fail_msg("%s", err.reason);
    return policy;
}

static void expect_passes(const km_policy *tests, const km_policy *policy) {
    for (size_t i = 0; i < tests->test_count; i++) {
        KM_AUTO(km_buffer_drop) km_buffer how = {0};
        km_policy_test test = tests->tests[i];
        km_verdict verdict;
        test.task = &policy->tasks[0];
        if (!km_test_passes(policy, &test, &verdict, &how))
            fail_msg("line %u, %s: %s", test.line, test.text, km_buffer_text(&how));
    }
}

TEST(each_passes_its_tests_as_a_policy_and_through_use) {
    static const char *const registries[] = {"https://r.example.test/", "http://r.example.test:81/a%20b/@c/"};
    for (const km_preset *preset = km_presets; preset < km_presets + KM_PRESET_COUNT; preset++)
        for (size_t i = 0; i < KM_COUNT(registries); i++) {
            POLICY *printed = parse(preset, registries[i]);
            POLICY *used = NULL;
            km_policy_options options = {.use = {(char **)&preset->name, 1}, .user_home = "/home/u"};
            options.registries[preset->client] = registries[i];
            km_error err;
            assert_false(km_failed(km_policy_parse(NULL, &options, &used, &err)));
            assert_true(printed->test_count >= 2);
            expect_passes(printed, printed);
            expect_passes(printed, used);
            KM_AUTO(km_strings_drop) km_strings differences = {0};
            km_launch_differences(printed, &printed->tasks[0], used, &used->tasks[0], &differences);
            assert_int_equal(differences.count, 0);
        }
}

TEST(the_table_agrees_with_the_files) {
    size_t secret_count = 0;
    for (const km_preset *preset = km_presets; preset < km_presets + KM_PRESET_COUNT; preset++) {
        POLICY *policy = parse(preset, NULL);
        KM_AUTO(km_buffer_drop) km_buffer variables = {0};
        for (size_t i = 0; i < policy->secret_count; i++)
            if (policy->secrets[i].from.kind == KM_SOURCE_ENV)
                km_buffer_format(&variables, "%s%s", i > 0 ? " " : "",
                                 policy->secrets[i].from.items.items[0]);
        assert_string_equal(km_buffer_text(&variables), preset->variables);
        secret_count += policy->secret_count;
    }
    assert_true(secret_count <= KM_PRESET_SECRET_COUNT);
}

/* From the tools that it removes to the last thing that it refuses. */
static km_slice json_of(const char *name, const char *last) {
    const km_preset *preset = NULL;
    km_error err;
    assert_false(km_failed(km_preset_find(km_slice_of(name), &preset, &err)));
    const char *start = strstr(preset->source, "remove:");
    return (km_slice){start, (size_t)(strchr(strstr(start, last), '\n') - start)};
}

TEST(an_agent_has_the_json_rule_of_its_api) {
    assert_true(km_slice_eq(json_of("anthropic", "/source"), json_of("claude-code", "/source")));
    assert_true(km_slice_eq(json_of("openai", "file_url"), json_of("codex", "file_url")));
}

TEST(a_clients_url_loses_its_login_or_is_refused_unquoted) {
    static const char *const cases[][2] = {
        {"https://r.example.test", "https://r.example.test/"},
        {"https://u:hunter2@r.example.test:8443/a//", "https://r.example.test:8443/a/"},
        {"https://u@x:hun\"ter2@[2001:db8::1]/a", "https://[2001:db8::1]/a/"},
        {"https://u:hunter2/x@r.example.test/", NULL},
        {"https://r.example.test/?token=hunter2", NULL},
        {"https://r.example.test/\", paths: [/**]", NULL},
        {"https://r.example.test/a\nb", NULL},
        {"https://r.example.test/**", NULL},
        {"https://*.example.test/", NULL},
        {"https://r.example.test/<URL>", NULL},
        {"tls://r.example.test", NULL},
        {"file:///srv/wheels", NULL},
        {"http://localhost:4873/", NULL},
        {"http://127.0.0.1:4873/", NULL},
        {"", NULL},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_buffer_drop) km_buffer url = {0};
        km_error err = {0};
        bool had_login = false;
        bool is_refused = km_failed(km_registry_url_clean(km_slice_of(cases[i][0]), &url, &had_login, &err));
        if (is_refused != (cases[i][1] == NULL) || strstr(err.reason, "hunter2") != NULL)
            fail_msg("%s: %s", cases[i][0], err.reason);
        if (!is_refused)
            assert_string_equal(km_buffer_text(&url), cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_passes_its_tests_as_a_policy_and_through_use),
        cmocka_unit_test(the_table_agrees_with_the_files),
        cmocka_unit_test(an_agent_has_the_json_rule_of_its_api),
        cmocka_unit_test(a_clients_url_loses_its_login_or_is_refused_unquoted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
