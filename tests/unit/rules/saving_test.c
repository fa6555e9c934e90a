/* A policy as editors, word processors and people save it reads the same, or the error names the cause. */
#include "base/text.h"
#include "tests/unit/rules/rig.h"

#define IN_TASK(lines) "version: 1\ntasks:\n  default:\n" lines

typedef struct {
    const char *line_end;
    enum { UTF8, UTF16LE, UTF16BE } encoding;
    bool has_mark;
} manner;

static void add_encoded(km_buffer *out, km_slice text, manner how) {
    if (how.encoding == UTF8)
        km_buffer_add(out, text);
    for (uint32_t c = 0; how.encoding != UTF8 && text.len > 0;) {
        text = km_slice_skip(text, km_text_decode(text, &c));
        km_buffer_add_byte(out, (char)(how.encoding == UTF16LE ? c : c >> 8));
        km_buffer_add_byte(out, (char)(how.encoding == UTF16LE ? c >> 8 : c));
    }
}

static km_buffer saved(const char *text, manner how) {
    km_buffer out = {0};
    add_encoded(&out, km_slice_of(how.has_mark ? "\ufeff" : ""), how);
    for (km_slice rest = km_slice_of(text); rest.len > 0;) {
        add_encoded(&out, km_slice_cut(&rest, '\n'), how);
        add_encoded(&out, km_slice_of(how.line_end), how);
    }
    return out;
}

static const manner manners[] = {{"\n", UTF8, false},  {"\r\n", UTF8, false},   {"\r\n", UTF8, true},
                                 {" \n", UTF8, false}, {"\r\n", UTF16LE, true}, {"\n", UTF16BE, true}};

static void it_reads_the_same_in_each_encoding(void **state) {
    (void)state;
    for (size_t i = 0; i < KM_COUNT(manners); i++) {
        KM_AUTO(km_buffer_drop)
        km_buffer text = saved(IN_TASK("    allow: API.Example.TEST. # \u201cone\u201d\u00a0host\n"
                                       "    deny:\n"
                                       "    - host: api.example.test\n"
                                       "      methods: delete\n"
                                       "    files:\n"
                                       "      hide: caf\u00e9\n"
                                       "      read: '\u201ca,\u00a0b'\n"),
                               manners[i]);
        POLICY *policy = NULL;
        km_error err;
        assert_false(km_failed(rig_parse_bytes(km_buffer_slice(&text), NULL, &policy, &err)));
        EXPECT(policy, {"GET https://api.example.test/", "allowed allow[0]"},
               {"DELETE https://api.example.test/", "denied-by-rule deny[0]"});
        rig_expect_strings(&rig_task(policy)->files.hide, "caf\u00e9");
        rig_expect_strings(&rig_task(policy)->files.read, "\u201ca,\u00a0b");
    }
}

static void a_slip_is_named_in_each_encoding(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {IN_TASK("    files: {hide: [\u201c.env\u201d]}"), ":4:20: this starts with a curly quote"},
        {IN_TASK("    commands: {run: git, args: [\u2018push\u2019], escalate: true}"), "a curly quote"},
        {IN_TASK("    deny: {host: a.test, paths: /admin\u00a0}"), "no-break space"},
        {IN_TASK("    files:\n      hide: .env\u200b"), "no-break space, or another"},
        {IN_TASK("    allow:\u00a0a.test\n    deny: b.test"), "no-break space"},
        {IN_TASK("\u00a0\u00a0\u00a0\u00a0allow: a.test"), "no-break space"},
        {IN_TASK("    files:\n      hide:\n        \u2013 .env"), "a long dash"},
        {IN_TASK("    files:\n      hide:\n      - .env\n        - keys"), "the same indentation"},
        {IN_TASK("    files:\n      hide: .env, keys"), "as one path"},
        {IN_TASK("    files:\n      hide:\n        -.env"), "as one path"},
        {IN_TASK("\tallow: a.test"), "has a tab"},
        {IN_TASK("    allow: https://a.test/"), "not a URL"},
        {IN_TASK("    allow: *"), "needs quotes"},
        {IN_TASK("    allow:\n    - *.a.test"), "needs quotes"},
    };
    for (size_t i = 0; i < KM_COUNT(manners); i++)
        for (size_t j = 0; j < KM_COUNT(cases); j++) {
            KM_AUTO(km_buffer_drop) km_buffer text = saved(cases[j][0], manners[i]);
            rig_refused(km_buffer_slice(&text), cases[j][1]);
        }
}

static void utf16_without_its_mark_is_named(void **state) {
    (void)state;
    KM_AUTO(km_buffer_drop) km_buffer little = saved("version: 1", (manner){"\n", UTF16LE, false});
    KM_AUTO(km_buffer_drop) km_buffer big = saved("version: 1", (manner){"\n", UTF16BE, false});
    rig_refused(km_buffer_slice(&little), "UTF-16 with no byte-order mark; save the file");
    rig_refused(km_buffer_slice(&big), "UTF-16 with no byte-order mark; save the file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_reads_the_same_in_each_encoding),
        cmocka_unit_test(a_slip_is_named_in_each_encoding),
        cmocka_unit_test(utf16_without_its_mark_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
