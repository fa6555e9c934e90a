/* What `check` warns of, and what it must keep quiet about. */
#include "base/memory.h"
#include "rules/glob.h"
#include "tests/unit/rules/rig.h"

#define TASKS(tasks) "{version: 1, tasks: {" tasks "}}"
#define KEYED(secret, tasks) "{version: 1, secrets: {K: {" secret "}}, tasks: {" tasks "}}"
#define KEYED_TASK(secret, keys) KEYED(secret, "default: {secrets: K, " keys "}")
#define WARNINGS KM_AUTO(km_strings_drop) km_strings

static km_strings warnings_of(const char *text) {
    km_strings warnings = {0};
    km_policy_release(rig_policy_with(text, &(km_policy_options){.warnings = &warnings}));
    return warnings;
}

/* Each case is a policy and a part of its only warning, or NULL for none. */
static void expect_warnings(const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        WARNINGS found = warnings_of(cases[i][0]);
        const char *wanted = cases[i][1];
        if (found.count != (wanted != NULL) || (wanted != NULL && strstr(found.items[0], wanted) == NULL))
            fail_msg("%s\ngave %zu: %s", cases[i][0], found.count, found.count > 0 ? found.items[0] : "");
    }
}

static void a_rule_that_others_decide_is_pointed_out(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"version: 1\ntasks:\n  default:\n    deny: a.test\n    allow: [x.a.test]",
         "p.yaml:5:13: warning: allow[0] has no effect: deny[0] (line 4) denies all that it matches"},
        {TASK("allow: 192.0.2.1, escalate: '*'"), "escalate[0] (line 1) escalates all"},
        {TASK("escalate: a.test, deny: a.test"), "escalate[0] has no effect: deny[0]"},
        {TASK("allow: [{host: a.test, methods: GET}, a.test]"),
         "allow[0] has no effect: allow[1] (line 1) already"},
        {TASK("allow: [a.test, A.test.]"), "allow[1] repeats allow[0]"},
        {TASK("deny: [a.test, a.test]"), "deny[1] repeats deny[0]"},
        {TASK("allow: {host: a.test, paths: /Admin/*/x}, deny: {host: a.test, paths: /admin/**}"),
         "denies all"},
        {TASK("allow: {host: a.test, methods: HEAD}, deny: {host: a.test, methods: GET}"), "denies all"},
        {TASK("allow: [{host: a.test, paths: /a}, {host: a.test, paths: [/a, /b]}]"),
         "allow[0] has no effect"},
        {TASK("allow: [{host: a.test, paths: [/a/1, /b/1]}, {host: a.test, paths: /a/*}], "
              "deny: {host: a.test, paths: /b/*}"),
         "and others decide"},
        {TASK("deny: a.test, tools: {t: {allow: a.test}}"), "tools.t.allow[0] has no effect: deny[0]"},
        {TASKS("b: {template: true, deny: a.test}, c: {extends: b, allow: a.test}"), "b.deny[0]"},
        {TASKS("b: {allow: [a.test, a.test]}, c: {extends: b}, d: {extends: b}"), "allow[1] repeats"},
        {TASK("allow: {host: a.test, rate: 1/s}, deny: a.test"), "denies all"},
        {TASK("use: github, allow: {host: 'api.github.com:443', methods: GET}"), "preset.github.allow[0]"},
        {TASK("commands: [{run: git, args: [log]}, git]"), "commands[1] already allows git with any"},
        {TASK("commands: [git, {run: git, escalate: true}]"), "commands[1] escalates git"},
        {TASK("commands: [{run: ls, args: [-l]}, {run: ls, args: [-l]}]"), "commands[1] repeats commands[0]"},
    };
    expect_warnings(cases, KM_COUNT(cases));
}

static void a_rule_that_has_a_part_to_play_is_left_alone(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {TASK("allow: a.test, deny: [x.a.test, 'a.test:80', {host: a.test, methods: PUT}]"), NULL},
        {TASK("allow: a.test, deny: {host: a.test, subdomains: false}"), NULL},
        {TASK("allow: [a.test, 'a.test:8443']"), NULL},
        {TASK("deny: [a.test, x.a.test]"), NULL},
        {TASK("allow: [a.test, {host: a.test, paths: /x, rate: 1/s}]"), NULL},
        {TASK("allow: {host: a.test, rate: 1/s}, escalate: a.test"), NULL},
        {TASK("allow: {host: a.test, ports: 22, protocol: tcp}, escalate: a.test"), NULL},
        {TASK("allow: [{host: a.test, git: {}}, {host: a.test, methods: GET}]"), NULL},
        {TASK("allow: {host: a.test, registry: {type: pypi, files: b.test}}, deny: b.test"), NULL},
        {TASK("allow: {host: github.com, git: {}}"), NULL},
        {TASK("use: github, deny: codeload.github.com"), NULL},
        {TASK("allow: a.test, tools: {t: {deny: a.test}, u: {allow: a.test}}"), NULL},
        {TASKS("b: {allow: a.test}, c: {extends: b, deny: a.test}"), NULL},
        {TASKS("b: {allow: x.a.test}, c: {extends: b, allow: a.test}"), NULL},
        {TASK("commands: [git, {run: git, args: [push, '...'], escalate: true}, {run: {under: git}}]"), NULL},
        {TASK("commands: [{run: ls, args: [a]}, {run: ls, args: [{regex: a}]}, {run: ls, args: []}]"), NULL},
    };
    expect_warnings(cases, KM_COUNT(cases));
}

static void a_key_that_can_never_be_sent_is_pointed_out(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {KEYED("hosts: a.test", ""), ":1:24: warning: no task uses the secret K"},
        {KEYED_TASK("hosts: a.test", "allow: b.test"), "task default can't use K: its rules let no request"},
        {KEYED_TASK("hosts: x.a.test", "allow: a.test, deny: x.a.test"), "let no request"},
        {KEYED_TASK("hosts: x.a.test", "allow: {host: a.test, methods: GET}"), "let no request"},
        {KEYED_TASK("hosts: 'a.test:8443'", "allow: a.test"), "let no request"},
        {KEYED_TASK("hosts: '*.a.test'", "allow: {host: a.test, subdomains: false}"), "let no request"},
        {KEYED_TASK("hosts: a.test", "allow: 'a.test:80'"), "only on port 80"},
        {KEYED_TASK("hosts: a.test", "allow: a.test, tools: {t: }"), "no tool of task default gets K"},
        {KEYED("hosts: a.test", "a: {allow: a.test, tools: {t: {secrets: K, allow: []}}}"), "(tool t) can't"},
        {KEYED("hosts: a.test", "b: {template: true, secrets: K}, c: {extends: b}"), "task c can't use K"},
        {KEYED_TASK("hosts: a.test, plaintext: true", "allow: 'a.test:80'"), NULL},
        {KEYED_TASK("hosts: a.test", "allow: 'a.test:8443'"), NULL},
        {KEYED_TASK("hosts: [b.test, a.test]", "escalate: {host: a.test, methods: POST}"), NULL},
        {KEYED_TASK("hosts: a.test", "otherwise: escalate"), NULL},
        {KEYED_TASK("hosts: '*.a.test'", "allow: a.test"), NULL},
        {KEYED_TASK("hosts: '*.a.test'", "allow: {host: x.y.a.test, methods: GET}"), NULL},
        {KEYED("hosts: '*.a.test'", "a: {allow: x.a.test, tools: {t: {secrets: K}}}"), NULL},
        {KEYED("hosts: a.test", "b: {template: true, secrets: K}"), NULL},
        {KEYED("hosts: a.test", "b: {secrets: K, allow: a.test}, c: {extends: b, deny: a.test}"), NULL},
    };
    expect_warnings(cases, KM_COUNT(cases));
}

static void a_program_that_runs_anything_is_pointed_out_unless_pinned(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {TASK("commands: [ls, /usr/bin/python3.12]"), "commands[1] allows /usr/bin/python3.12, which runs"},
        {TASK("commands: {run: sh, args: []}"), "allows sh"},
        {TASK("commands: {run: bash, args: [-c, '...']}"), "allows bash"},
        {TASK("commands: {run: node, args: [-e, {regex: '.*'}]}"), "allows node"},
        {TASK("commands: xargs, tools: {t: , u: }"), "allows xargs, which starts"},
        {TASK("commands: {run: find, args: [., '...']}"), "-exec"},
        {TASK("commands: [{run: python3, args: [-m, pytest, '...']}, {run: sh, args: [{under: ci}]}]"), NULL},
        {TASK("commands: [{run: env, args: []}, {run: find, args: [., -name, {regex: '\\w+'}]}]"), NULL},
        {TASK("commands: [{run: node, args: --version}, {run: sh, escalate: true}, shasum, sha256sum]"),
         NULL},
    };
    expect_warnings(cases, KM_COUNT(cases));
}

static void a_host_that_leads_to_anyone_is_pointed_out_unless_narrowed(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {TASK("allow: pastebin.com"), "allow[0] lets data be sent to pastebin.com, a paste"},
        {TASK("allow: github.com"), "to gist.github.com"},
        {TASK("allow: github.com, deny: gist.github.com"), "to github.com, a forge"},
        {TASK("allow: {host: api.github.com, paths: '/**'}"), "a forge"},
        {TASK("allow: amazonaws.com"), "to s3.amazonaws.com"},
        {TASK("allow: {host: s3.eu-west-1.amazonaws.com, subdomains: false}"), "an object store"},
        {TASK("allow: windows.net"), "to *.blob.core.windows.net"},
        {TASK("allow: {host: webhook.site, methods: GET}"), "a webhook service"},
        {TASK("allow: {host: gitlab.com, ports: 22, protocol: tcp}"), "a relay can't be narrowed"},
        {TASK("allow: {host: '*', methods: GET}"), "allows every host"},
        {TASK("allow: [{host: github.com, methods: [GET, HEAD]}, {host: hooks.slack.com, paths: /a/*}]"),
         NULL},
        {TASK("allow: [mine.s3.amazonaws.com, mine.ngrok.app, docs.github.com, notgithub.com]"), NULL},
        {TASK("allow: api.github.com, escalate: {host: '*', methods: [POST, PUT]}"), NULL},
        {TASK("deny: pastebin.com, escalate: github.com"), NULL},
    };
    expect_warnings(cases, KM_COUNT(cases));
}

static void what_an_option_adds_is_neither_blamed_nor_a_cause_for_blame(void **state) {
    (void)state;
    WARNINGS found = {0};
    km_policy_options options = {.allow = WORDS("a.test", "pastebin.com"), .warnings = &found};
    POLICY *policy = rig_policy_with(KEYED_TASK("hosts: a.test", "allow: x.a.test"), &options);
    assert_int_equal(found.count, 0);
}

/* The `number`th text that can be made of the parts, after a slash. */
static const char *spell(km_arena *arena, size_t number, const char *const *parts, size_t count) {
    const char *text = "/";
    for (; number > 0; number = (number - 1) / count)
        text = km_arena_format(arena, "%s%s", text, parts[(number - 1) % count]);
    return text;
}

static void a_pattern_is_said_to_cover_another_only_if_no_path_shows_otherwise(void **state) {
    (void)state;
    static const char *const of_patterns[] = {"a", "/", "*", "**", ";"};
    static const char *const of_paths[] = {"a", "A", "/", ";", "%2f"};
    enum { PATTERNS = 2 * 156, PATHS = 781 }; /* of up to three parts, in both kinds; and of up to four */
    KM_AUTO(km_arena_drop) km_arena arena = {0};
    km_glob globs[PATTERNS];
    bool(*matches)[PATHS] = km_arena_alloc(&arena, PATTERNS, sizeof *matches);
    km_error err;
    km_path path;
    for (size_t i = 0; i < PATTERNS; i++) {
        km_slice text = km_slice_of(spell(&arena, i / 2, of_patterns, KM_COUNT(of_patterns)));
        assert_false(km_failed(km_glob_compile(&arena, text, (km_glob_kind)(i % 2), &globs[i], &err)));
    }
    for (size_t j = 0; j < PATHS; j++) {
        assert_null(km_path_read(km_slice_of(spell(&arena, j, of_paths, KM_COUNT(of_paths))), &path));
        for (size_t i = 0; i < PATTERNS; i++)
            matches[i][j] = km_glob_matches(&globs[i], &path);
    }
    size_t covered = 0;
    for (size_t wide = 0; wide < PATTERNS; wide++)
        for (size_t narrow = 0; narrow < PATTERNS; narrow++) {
            if (!km_glob_covers(&globs[wide], &globs[narrow]))
                continue;
            covered++;
            for (size_t j = 0; j < PATHS; j++)
                if (matches[narrow][j] && !matches[wide][j])
                    fail_msg("%s (%zu) misses %s of %s (%zu)", spell(&arena, wide / 2, of_patterns, 5),
                             wide % 2, spell(&arena, j, of_paths, 5),
                             spell(&arena, narrow / 2, of_patterns, 5), narrow % 2);
        }
    assert_true(covered > 10 * (size_t)PATTERNS);
}

static void shadows_are_found_among_ten_thousand_rules_of_one_host(void **state) {
    (void)state;
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_buffer_add_text(&text, "version: 1\ntasks:\n  default:\n    allow:\n");
    for (unsigned i = 0; i < 10000; i++)
        km_buffer_format(&text, "    - {host: a.test, paths: /repos/%s%u/**}\n", i % 2 == 1 ? "*/" : "", i);
    km_buffer_add_text(&text, "    - {host: a.test, paths: /repos/9998/issues}\n"
                              "    - {host: a.test, paths: /repos/*/9999/**}\n");
    WARNINGS found = warnings_of(km_buffer_text(&text));
    assert_int_equal(found.count, 2);
    assert_non_null(strstr(found.items[0], "allow[10000] has no effect: allow[9998]"));
    assert_non_null(strstr(found.items[1], "allow[10001] repeats allow[9999]"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_that_others_decide_is_pointed_out),
        cmocka_unit_test(a_rule_that_has_a_part_to_play_is_left_alone),
        cmocka_unit_test(a_key_that_can_never_be_sent_is_pointed_out),
        cmocka_unit_test(a_program_that_runs_anything_is_pointed_out_unless_pinned),
        cmocka_unit_test(a_host_that_leads_to_anyone_is_pointed_out_unless_narrowed),
        cmocka_unit_test(what_an_option_adds_is_neither_blamed_nor_a_cause_for_blame),
        cmocka_unit_test(a_pattern_is_said_to_cover_another_only_if_no_path_shows_otherwise),
        cmocka_unit_test(shadows_are_found_among_ten_thousand_rules_of_one_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
