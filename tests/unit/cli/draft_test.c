#include "cli/author/draft.h"
#include "tests/unit/base/rig.h"

static const km_draft_entry entries[] = {{"{host: n, ports: [1]}", "why"}, {"m", NULL}};

#define BLOCK(indent) indent "# why\n" indent "- {host: n, ports: [1]}\n" indent "- m\n"

static void assert_appends(const char *before, size_t first, const char *after) {
    KM_AUTO(km_draft_drop) km_draft draft = {.name = "p"};
    km_error err;
    km_buffer_add_text(&draft.text, before);
    if (km_failed(km_draft_append(&draft, KM_KEYS("t", "a"), entries + first, 2 - first, &err)))
        fail_msg("%s in %s", err.reason, before);
    assert_string_equal(km_buffer_text(&draft.text), after);
}

TEST(block_style_gets_whole_lines) {
    static const char *const cases[][2] = {
        {"t:\n  a:\n    - é  # x\n\n  # y\n  b: 1\n",
         "t:\n  a:\n    - é  # x\n" BLOCK("    ") "\n  # y\n  b: 1\n"},
        {"t:\n a:\n - x", "t:\n a:\n - x\n" BLOCK(" ")},
        {"t:\n a: &k\n -\n   h: |\n     x\nu: 1\n", "t:\n a: &k\n -\n   h: |\n     x\n" BLOCK(" ") "u: 1\n"},
        {"v: 1 # x\n", "v: 1 # x\nt:\n  a:\n" BLOCK("    ")},
        {"---\nt: # x\nv: 1\n...\n", "---\nt: # x\n  a:\n" BLOCK("    ") "v: 1\n...\n"},
        {"t:\n    b: [1,\n      2]\n", "t:\n    b: [1,\n      2]\n    a:\n" BLOCK("      ")},
        {"t:\n  a: [] # x\n", "t:\n  a: # x\n" BLOCK("    ")},
        {"t:\n  a: ~", "t:\n  a:\n" BLOCK("    ")},
        {"t:\n  a: x,y # z\n", "t:\n  a:\n    - x,y # z\n" BLOCK("    ")},
        {"t:\n  a:\n    h: x # z\n    p: 1\n", "t:\n  a:\n    - h: x # z\n      p: 1\n" BLOCK("    ")},
        {"r: &k {h: x}\nt:\n  a: *k\n", "r: &k {h: x}\nt:\n  a:\n    - *k\n" BLOCK("    ")},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_appends(cases[i][0], 0, cases[i][1]);
}

TEST(flow_style_and_json_stay_so) {
    static const char *const cases[][2] = {
        {"t: {a: [é, y]} # z\n", "t: {a: [é, y, m]} # z\n"},
        {"t: {a: [x, ]}\n", "t: {a: [x, m, ]}\n"},
        {"t: {a: x}\n", "t: {a: [x, m]}\n"},
        {"t: {a: , b: 1}\n", "t: {a: [m], b: 1}\n"},
        {"t: {b: 1}\n", "t: {b: 1, a: [m]}\n"},
        {"t:\n  a: [\n    x # y, z\n  ]\n", "t:\n  a: [\n    x, # y, z\n    m\n  ]\n"},
        {"t:\n  a: [\n    x,\n  ]\n", "t:\n  a: [\n    x,\n    m\n  ]\n"},
        {"r: &k\n  - x\nt:\n  a: *k\n", "r: &k\n  - x\nt:\n  a: [x, m]\n"},
        {"r: &k {a: [x], b: 1}\nt: *k\n", "r: &k {a: [x], b: 1}\nt: {a: [x, m], b: 1}\n"},
        {"\ufeffv: 1\r\nt:\r\n  a:\r\n  - x\r\n", "\ufeffv: 1\r\nt:\r\n  a:\r\n  - x\r\n  - m\r\n"},
        {"\ufeff{\"t\": {\"a\": null}}", "\ufeff{\"t\": {\"a\": [\"m\"]}}"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_appends(cases[i][0], 1, cases[i][1]);
    assert_appends("t:\n  a: [x] # z\n", 0,
                   "t:\n  a: [x,\n    # why\n    {host: n, ports: [1]},\n    m] # z\n");
    assert_appends("{\n  \"v\": 1\n}\n", 0,
                   "{\n  \"v\": 1,\n  \"t\": {\"a\": [{\"host\": \"n\", \"ports\": [1]}, \"m\"]}\n}\n");
}

TEST(what_cannot_be_done_is_named_and_changes_nothing) {
    static const char *const cases[][2] = {
        {"t:\n  a: &k [x]\nu: *k\n", "p:2:6: cannot add to this value: an alias shares it"},
        {"t: &k {b: 1}\nu: *k\n", "p:1:4: cannot add to this value: an alias shares it"},
        {"t: [x]\n", "p:1:4: cannot add to this value: it is not a map"},
        {"t: {a}\n", "cannot add to t.a in p as it is laid out"},
        {"t:\n  a:\n  - |\n    x", "cannot add to t.a in p as it is laid out"},
        {"\xff\xfet", "not in UTF-8"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++) {
        KM_AUTO(km_draft_drop) km_draft draft = {.name = "p"};
        km_error err;
        km_buffer_add_text(&draft.text, cases[i][0]);
        assert_true(km_failed(km_draft_append(&draft, KM_KEYS("t", "a"), entries, 2, &err)));
        if (strstr(err.reason, cases[i][1]) == NULL)
            fail_msg("%s for %s", err.reason, cases[i][0]);
        assert_string_equal(km_buffer_text(&draft.text), cases[i][0]);
    }
}

TEST(a_key_is_set_once) {
    KM_AUTO(km_draft_drop) km_draft draft = {.name = "p"};
    km_error err;
    km_buffer_add_text(&draft.text, "v: 1\n");
    assert_false(km_draft_has(&draft, KM_KEYS("s", "no")));
    assert_false(
        km_failed(km_draft_set(&draft, KM_KEYS("s", "no"), (km_draft_entry){"[\nx]", "a\nb"}, &err)));
    assert_true(km_draft_has(&draft, KM_KEYS("s", "no")));
    assert_true(km_failed(km_draft_set(&draft, KM_KEYS("s", "no"), entries[1], &err)));
    km_draft_add_heading(&draft, "top");
    assert_string_equal(km_buffer_text(&draft.text), "# top\nv: 1\ns:\n  # a\\x0ab\n  \"no\": [\n      x]\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(block_style_gets_whole_lines),
        cmocka_unit_test(flow_style_and_json_stay_so),
        cmocka_unit_test(what_cannot_be_done_is_named_and_changes_nothing),
        cmocka_unit_test(a_key_is_set_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
