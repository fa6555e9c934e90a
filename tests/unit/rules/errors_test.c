#include "base/memory.h"
#include "tests/unit/rules/rig.h"

#define TOP(keys) "{version: 1, " keys "}"
#define RULE(keys) TASK("allow: {host: a.test, " keys "}")
#define SECRET(keys) TOP("secrets: {A: {" keys "}}")
#define WITH_SECRET(keys) TOP("secrets: {A: {hosts: a.test, from: 'env:B'}}, tasks: {t: {" keys "}}")

TEST(an_error_names_its_line_and_column) {
    static const char *const cases[][2] = {
        {"", ":1:1: the policy is empty"},
        {"# note\ntasks: {}", ":2:1: the policy needs the key 'version'"},
        {"future: 1\nversion: 2", ":2:10: this keymoat reads only 'version: 1'"},
        {"version: 1\ntasks:\n  t:\n    alow: []",
         ":4:5: unknown key 'alow' in a task; did you mean 'allow'?"},
        {"Version: 1", ":1:1: unknown key 'Version' in the policy; did you mean 'version'?"},
        {"version: 1\nzzzzzz: 1", ":2:1: unknown key 'zzzzzz' in the policy; its keys are version, secrets,"},
        {"version: 1\ntasks:\n  t:\n    allow:\n      - a.test\n      - a..test", ":6:9: 'a..test' is not"},
        {"version: 1\ntasks:\n  t:\n    allow:\n      - id: x\n        host: com",
         ":5:9: com is a public suffix"},
        {"version: 1\nsecrets:\n  A:\n    optional: true", ":3:3: a secret needs the key 'hosts'"},
        {"version: 1\ntasks: {}\n'tasks': {}", ":3:1: the key 'tasks' is repeated; it is first on line 2"},
        {"version: 1\n---\nversion: 1", ":2:1: a second YAML document"},
        {"version: 1\ntasks:\n\tt: {}", ":3:1: this line has a tab"},
        {"version: 1\n# caf\xe9 \n",
         ":2:7: invalid trailing UTF-8 octet; save the file as plain text in UTF-8"},
    };
    REFUSED(cases);
}

TEST(yaml_that_could_mislead_is_refused) {
    static const char *const cases[][2] = {
        {TASK("allow: [*.a.test]"), "starts with * needs quotes"},
        {TASK("allow: [*a]"), "no anchor &a"},
        {TASK("allow: &a [*a]"), "no anchor &a"},
        {TASK("allow: [[::1]:443]"), "quotes"},
        {TASK("allow: !!str a.test"), "no YAML tags"},
        {TASK("allow: !x []"), "no YAML tags"},
        {TASK("<<: {allow: a.test}"), "no merge keys"},
        {TASK("[a]: b"), "a key must be text"},
        {TASK("allow: \"a.test\\0.b.test\""), "NUL"},
        {TASK("allow: [[a.test]]"), "'allow' takes text here, not a list"},
        {TASK("allow: [~]"), "'allow' has an empty value"},
        {TASK("\xc2\xa0"
              "allow: []"),
         "no-break space"},
        {"version: 1\ntasks: [t]", "'tasks' takes a map"},
        {"version: 1\ntasks: {t: [a.test]}", "a task must be a map"},
        {"version:1", "the policy must be a map"},
        {"version:\302\2401\n\ntasks: {}", ":1:1: this has a no-break space"},
        {"```yaml\nversion: 1\n```", "Markdown code fence"},
        {"version: [1", "not valid YAML"},
    };
    REFUSED(cases);
    rig_refused(KM_SLICE("v\0e\0r\0"), "UTF-8");
}

TEST(a_wrong_host_is_told_how_to_be_right) {
    static const char *const cases[][2] = {
        {TASK("allow: 'https://u:hunter2@a.test/'"), "not a URL"},
        {TASK("allow: a.test/v1"), "go under 'paths'"},
        {TASK("allow: 10.0.0.0/8"), "not a range"},
        {TASK("allow: b\xc3\xbc.test"), "xn--"},
        {TASK("deny: 'a.test, b.test'"), "an entry of its own"},
        {TASK("deny: 'a.*.test'"), "a * stands only"},
        {TASK("deny: '*a.test'"), "a * stands only"},
        {TASK("deny: '*.'"), "is not an address or a host name"},
        {TASK("deny: '*::1'"), "takes no *"},
        {TASK("deny: .a.test"), "doesn't start with a dot"},
        {TASK("allow: 'a.test:0'"), "a port is one number"},
        {TASK("allow: 010.0.0.1"), "reads as the address 8.0.0.1"},
        {TASK("allow: '*.10.0.0.1'"), "no subdomains"},
        {TASK("allow: '*.co.uk'"), "public suffix"},
        {TASK("allow: GitHub.io."), "public suffix"},
        {TASK("allow: xn--p1ai"), "public suffix"},
        {TASK("allow: 169.254.169.254"), "metadata"},
        {TASK("allow: '[64:ff9b::a9fe:a9fe]'"), "metadata"},
        {TASK("allow: '*.metadata.goog'"), "metadata"},
    };
    REFUSED(cases);
}

TEST(a_rule_that_would_not_do_what_it_says_is_refused) {
    static const char *const cases[][2] = {
        {RULE("methods: []"), "'methods' is empty"},
        {RULE("paths: ~"), "'paths' is empty"},
        {RULE("ports: []"), "'ports' is empty"},
        {RULE("ports: 80-90"), "a port is one number"},
        {RULE("methods: DELTE"), "not an HTTP method"},
        {RULE("methods: '*'"), "not an HTTP method"},
        {RULE("paths: v1"), "starts with a slash"},
        {RULE("paths: '/a?key=hunter2'"), "query is not matched"},
        {RULE("paths: '/a/{id}'"), "placeholders"},
        {RULE("paths: /a/../b"), "a dot segment"},
        {RULE("paths: /a%2541"), "encoded twice"},
        {RULE("subdomains: maybe"), "true or false"},
        {RULE("id: 'allow[1]'"), "a rule's id"},
        {TASK("allow: {host: 'a.test:1', ports: 2}"), "already has a port"},
        {TASK("deny: {host: '*.a.test', subdomains: false}"), "would cover nothing"},
        {TASK("deny: {paths: /a}"), "a rule needs the key 'host'"},
        {TASK("allow: {id: x, host: a.test}, deny: {id: x, host: b.test}"), "two rules with the id 'x'"},
        {TASK("otherwise: allow"), "is deny or escalate"},
        {TASK("private: 10.0.0.1/8"), "prefix length"},
        {TASK("private: localhost"), "not an address or a range"},
    };
    REFUSED(cases);
}

TEST(a_key_cannot_be_given_away) {
    static const char *const cases[][2] = {
        {SECRET("hosts: '*'"), "every host"},
        {SECRET("hosts: '*:443'"), "every host"},
        {SECRET("hosts: '*.github.io'"), "public suffix"},
        {SECRET("hosts: metadata.google.internal"), "metadata"},
        {SECRET("hosts: []"), "'hosts' is empty"},
        {SECRET("hosts: a.test, from: hunter2"), "env:NAME, file:PATH"},
        {SECRET("hosts: a.test, from: 'env:sk-hunter2'"), "a variable's name"},
        {SECRET("hosts: a.test, from: 'file:'"), "needs the path"},
        {SECRET("hosts: a.test, from: 'file:~root/key'"), "only ~/"},
        {TOP("secrets: {A: hunter2}"), "a secret must be a map"},
        {TOP("secrets: {1A: {hosts: a.test}}"), "a variable's name"},
        {WITH_SECRET("secrets: C"), "there is no secret C"},
        {WITH_SECRET("env: {pass: A}"), "A belongs to the secret A"},
        {WITH_SECRET("env: {pass: B}"), "B belongs to the secret A"},
        {WITH_SECRET("env: {pass: C=hunter2}"), "a variable's name"},
        {WITH_SECRET("env: {set: {A: x}}, secrets: A"), "already is a secret of task t"},
        {WITH_SECRET("env: {set: {C: x}, pass: C}"), "two values"},
        {WITH_SECRET("env: {set: {C: [x]}}"), "must be text"},
    };
    REFUSED(cases);
}

TEST(the_network_and_the_tests_are_checked) {
    static const char *const cases[][2] = {
        {TOP("upstream: {dns: dns.test}"), "ADDRESS or ADDRESS:PORT"},
        {TOP("upstream: {hosts: {a.test: 169.254.169.254}}"), "metadata"},
        {TOP("upstream: {hosts: {metadata.goog: 192.0.2.1}}"), "metadata"},
        {TOP("upstream: {hosts: {a.test: '192.0.2.1:80'}}"), "with no port"},
        {TOP("upstream: {hosts: {a.test: []}}"), "is empty"},
        {TOP("upstream: {hosts: {'*.a.test': 192.0.2.1}}"), "no * or port"},
        {TOP("upstream: {hosts: {a.test: 192.0.2.1, A.test.: 192.0.2.2}}"), "a.test is repeated"},
        {TOP("dns: {range: 10.0.0.0/25}"), "at least 256"},
        {TOP("dns: {range: 'fd00::/8'}"), "IPv4"},
        {TOP("dns: {range: 127.1.0.0/16}"), "loopback"},
        {TOP("dns: {range: 169.0.0.0/8}"), "metadata"},
        {TOP("tasks: {'a b': {}}"), "a task's name"},
        {TOP("tests: {request: 'https://a.test/', expect: deny}"), "a method and a URL"},
        {TOP("tests: {expect: deny}"), "'request' or 'command'"},
        {TOP("tests: {request: 'GET https://a.test/', command: ls, expect: deny}"), "not both"},
        {TOP("tests: {command: [], expect: deny}"), "'command' is empty"},
        {TOP("tests: {command: git push, expect: deny}"), "an entry of its own"},
        {TOP("tests: {command: [ls, [a]], expect: deny}"), "a list of words"},
        {TOP("tests: {command: ls, tool: t, expect: deny}"), "task default has no tool 't'"},
        {TOP("tests: {command: ls, tool: u, expect: deny}, tasks: {t: {}}"), "needs a 'task'"},
        {TOP("tests: {request: 'GET https://a.test/'}"), "needs the key 'expect'"},
        {TOP("tests: {request: 'GET https://a.test/', expect: denied}"), "allow, deny or escalate"},
        {TOP("tests: {request: 'GET https://a.test/', expect: deny, task: t}"), "no task 't'"},
        {TOP("tests: {request: 'GET https://a.test/', expect: deny}, tasks: {t: {}}"), "needs a 'task'"},
    };
    REFUSED(cases);
}

TEST(nesting_is_limited_even_through_aliases) {
    static const char open[] = "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[";
    static const char close[] = "]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]";
    for (int levels = 31; levels <= 32; levels++) {
        const char *cause = levels == 31 ? "unknown key 'a'" : "limit of 32 levels";
        KM_AUTO(km_free_drop) char *direct = km_format("a: %.*s%.*s", levels, open, levels, close);
        KM_AUTO(km_free_drop)
        char *aliased = km_format("a: &a %.*s%.*s\nb: [*a]", levels - 1, open, levels - 1, close);
        rig_refused(km_slice_of(direct), cause);
        rig_refused(km_slice_of(aliased), cause);
    }
}

TEST(size_is_limited_even_through_aliases) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_buffer_add_text(&text, "a0: &a0 []\n");
    for (int i = 1; i < 30; i++)
        km_buffer_format(&text, "a%d: &a%d [*a%d, *a%d, *a%d]\n", i, i, i - 1, i - 1, i - 1);
    rig_refused(km_buffer_slice(&text), "with its aliases expanded");
    km_buffer_clear(&text);
    km_buffer_format(&text, "version: 1 #%*s", (int)KM_POLICY_MAX_BYTES - 12, "");
    km_policy_release(rig_policy(km_buffer_text(&text)));
    km_buffer_add_byte(&text, ' ');
    rig_refused(km_buffer_slice(&text), "over the limit of 8 MiB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_names_its_line_and_column),
        cmocka_unit_test(yaml_that_could_mislead_is_refused),
        cmocka_unit_test(a_wrong_host_is_told_how_to_be_right),
        cmocka_unit_test(a_rule_that_would_not_do_what_it_says_is_refused),
        cmocka_unit_test(a_key_cannot_be_given_away),
        cmocka_unit_test(the_network_and_the_tests_are_checked),
        cmocka_unit_test(nesting_is_limited_even_through_aliases),
        cmocka_unit_test(size_is_limited_even_through_aliases),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
