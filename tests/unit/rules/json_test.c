#include "base/memory.h"
#include "rules/json/sieve.h"
#include "tests/unit/rules/rig.h"

#define JSON(keys) TASK("allow: [{host: a.test, json: {" keys "}}]")
/* A case is a body and what is left of it, or ! and a part of the reason. In both, ' stands for ". */
#define SIFTED(policy, ...)                                                                                  \
    do {                                                                                                     \
        const char *const cases_[][2] = {__VA_ARGS__};                                                       \
        expect_all(policy, cases_, KM_COUNT(cases_));                                                        \
    } while (0)
#define SAME(body)                                                                                           \
    { body, body }

typedef struct {
    km_sieve_result result;
    km_verdict verdict;
    uint64_t removed;
    size_t runs, most_bytes;
} outcome;

static km_request_facts post_to(const km_host *host) {
    return (km_request_facts){.host = host, .port = 443, .method = KM_SLICE("POST"), .path = KM_SLICE("/")};
}

static outcome sift(const km_policy *policy, km_buffer *body, size_t allowance) {
    km_host host = rig_host("a.test");
    km_request_facts request = post_to(&host);
    KM_AUTO(km_json_duties_drop) km_json_duties duties = km_json_duties_on(rig_task(policy), &request);
    km_json_sieve *sieve = km_json_sieve_new(&duties, body);
    outcome got = {.result = KM_SIEVE_UNFINISHED};
    for (; got.result == KM_SIEVE_UNFINISHED; got.runs++) {
        got.result = km_json_sieve_run(sieve, &(size_t){allowance}, &got.verdict);
        got.most_bytes = KM_MAX(got.most_bytes, km_json_sieve_bytes(sieve));
    }
    km_json_sieve_free(sieve);
    got.removed = duties.removed;
    return got;
}

static km_buffer quoted(const char *text) {
    km_buffer out = {0};
    for (; *text != '\0'; text++)
        km_buffer_add_byte(&out, (char)(*text == '\'' ? '"' : *text));
    return out;
}

static void expect(const km_policy *policy, const char *text, const char *left) {
    KM_AUTO(km_buffer_drop) km_buffer body = quoted(text);
    KM_AUTO(km_buffer_drop) km_buffer wanted = quoted(left);
    outcome got = sift(policy, &body, 1);
    if (left[0] == '!'
            ? got.result != KM_SIEVE_REFUSED || strstr(got.verdict.reason, left + 1) == NULL
            : got.result != KM_SIEVE_PASSED || !km_slice_eq(km_buffer_slice(&body), km_buffer_slice(&wanted)))
        fail_msg("%.200s gave %.200s (%s), not %.200s", text, km_buffer_text(&body), got.verdict.reason,
                 left);
    if (got.result == KM_SIEVE_PASSED)
        assert_int_equal(got.removed > 0, strcmp(text, left) != 0);
    else
        assert_int_equal(got.verdict.code, KM_E_REQUEST_NOT_ALLOWED);
}

static void expect_all(const km_policy *policy, const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++)
        expect(policy, cases[i][0], cases[i][1]);
}

static char *repeated(const char *head, const char *unit, size_t count, const char *tail) {
    km_buffer text = {0};
    km_buffer_add_text(&text, head);
    for (size_t i = 0; i < count; i++)
        km_buffer_add_text(&text, unit);
    km_buffer_add_text(&text, tail);
    return (char *)km_buffer_text(&text);
}

static void expect_repeated(const km_policy *policy, const char *head, const char *unit, size_t count,
                            const char *tail, const char *left) {
    KM_AUTO(km_free_drop) char *text = repeated(head, unit, count, tail);
    expect(policy, text, left != NULL ? left : text);
}

#define WEB JSON("remove: [{at: '/tools/*', where: {type: 'web_*'}}], refuse: [{at: /mcp_servers}]")

TEST(what_is_not_removed_keeps_its_bytes) {
    POLICY *policy = rig_policy(WEB);
    SIFTED(policy, SAME(""), SAME(" 1 "),
           SAME("{'tools':[{'type':'x'},{'name':'web_a'},'web_a',[{'type':'web_'}]]}"),
           SAME("{'a':{'tools':[{'type':'web_a'}],'mcp_servers':1},'tools':[{'x':{'type':'web_a'}}]}"),
           {"{'tools':[{'type':'web_a'}]}", "{'tools':[]}"},
           {"{'tools':[{'type':'web_a'},{'type':'web_b'},1]}", "{'tools':[1]}"},
           {"{'tools':[1,{'type':'web_a'},2,{'type':'web_b'},{'type':'web_c'}]}", "{'tools':[1,2]}"},
           {"{'tools': [ {'type' : 'web_a'} , 1 , {'type':'web_b'} ] }\n", "{'tools': [  1  ] }\n"},
           {"{'tools':{'a':{'type':'web_a'},'b':1,'c':{'type':'web_a'}}}", "{'tools':{'b':1}}"},
           {"{'z':123456789012345678901234567890,'tools':[{'n':1,'type':'web_a'}],'a':[-0,1.10,1E+999,"
            "'\\u00e9\xc3\xa9\\/\\u0000\\ud800']}",
            "{'z':123456789012345678901234567890,'tools':[],'a':[-0,1.10,1E+999,"
            "'\\u00e9\xc3\xa9\\/\\u0000\\ud800']}"},
           {"{'mcp_servers':null}", "!rule allow[0] refuses what this request's body has at /mcp_servers"});
}

TEST(no_spelling_slips_past_an_entry) {
    POLICY *policy = rig_policy(WEB);
    SIFTED(policy, {"{'t\\u006fols':[{'\\u0074ype':'w\\u0065b_a'}]}", "{'t\\u006fols':[]}"},
           {"{'TOOL\xc5\xbf':[{'Type':'WEB_A'}]}", "{'TOOL\xc5\xbf':[]}"},
           {"{'tools':[{'type':'we\\ud800b_a'},{'type':'web_\\u0000'},{'type':'x\\u0000'}]}",
            "{'tools':[{'type':'x\\u0000'}]}"},
           {"{'mcp_\\u017fervers':1}", "!at /mcp_servers"}, {"{'tools':[],'Tools':[]}", "!in another case"},
           {"{'tools':[{'type':'x','TYPE':'y'}]}", "!in another case"},
           SAME("{'env':{'http_proxy':1,'HTTP_PROXY':1,'type':1,'Type':1}}"));
    expect_repeated(policy, "{'tools':[{'type':'web_", "a", 50000, "'}]}", "{'tools':[]}");
}

TEST(only_plain_json_passes) {
    POLICY *policy = rig_policy(WEB);
    static const char *const malformed[] = {"\xef\xbb\xbf{}",
                                            "\xff\xfe{",
                                            "a=1",
                                            "{a:1}",
                                            "{'a' 1}",
                                            "{'a':}",
                                            "{'a':1,}",
                                            "[1,]",
                                            "[,1]",
                                            "[1 2]",
                                            "[1}",
                                            "{'a':1]",
                                            "[01]",
                                            "[1.]",
                                            "[.5]",
                                            "[+1]",
                                            "[1e]",
                                            "[-]",
                                            "[-true]",
                                            "[NaN]",
                                            "[True]",
                                            "[1:2]",
                                            "/**/1",
                                            "[1,\f2]",
                                            "['\t']",
                                            "['\\x41']",
                                            "['\\u12g4']",
                                            "['\xff']",
                                            "['\xc0\xa2']",
                                            "['\xe2\x82']",
                                            "['\xed\xa0\x80']",
                                            "['\x80']",
                                            "{1:2}",
                                            "]"};
    for (size_t i = 0; i < KM_COUNT(malformed); i++)
        expect(policy, malformed[i], "!the body is not JSON in UTF-8, at byte");
    SIFTED(policy, {" ", "!ends before"}, {"{'a':[1]", "!ends before"}, {"'a", "!ends before"},
           {"{} {}", "!goes on after its JSON, at byte 4"}, {"1,2", "!goes on after"},
           {"{'a':1,'b':{'a':1},'a':2}", "!repeats a key, at byte 20"},
           {"[{'\\n':1,'\\u000A':2}]", "!repeats a key"},
           {"{'\\ud83d\\ude00\\u20ac':1,'\xf0\x9f\x98\x80\xe2\x82\xac':2}", "!repeats a key"},
           {"{'tools\\u0000':1}", "!holds a NUL"}, {"{'too\\udc00ls':1}", "!half a surrogate"},
           SAME("[{'a':1,'':2},{'a':{'a':true}},false,null,{},[]]"));
}

TEST(unless_exempts_only_what_no_server_could_read_otherwise) {
    POLICY *types =
        rig_policy(JSON("remove: {at: '/*', where: {type: '*'}, unless: {type: [custom, null, 'my_*']}}"));
    SIFTED(types, SAME("[{'name':1},{'type':'c\\u0075stom'},{'type':null},{'type':'my_\\u0000'}]"),
           {"[{'type':'new'},{'type':'Custom'},{'TYPE':'custom'},{'type':['custom']},{'type':''}]", "[]"},
           {"[{'type':'custom\\u0000'},{'type':'custom '},{'type':{}}]", "[]"},
           {"[{'type':'custom','Type':'web'}]", "!in another case"});
    POLICY *keys = rig_policy(JSON("remove: {at: '/*/*', unless: ['/*/functions', '/*/my_*']}"));
    SIFTED(keys, {"[{'search':{},'functions':[1],'Functions':2,'my_x':3}]", "[{'functions':[1],'my_x':3}]"});
    POLICY *urls =
        rig_policy(JSON("refuse: {at: '/*', where: {url: '*'}, unless: {url: ['data:*', 'a*z']}}"));
    expect_repeated(urls, "[{'url':'data:", "a", 50000, "'}]", NULL);
    expect_repeated(urls, "[{'url':'a", "z", 50000, "y'}]", "!at /*");
    POLICY *models = rig_policy(JSON("refuse: {at: /, unless: {model: 'a*b*c', stream: true}}"));
    SIFTED(models, SAME("{'stream':true,'model':'abbcc'}"), {"{'model':'abc'}", "!has at /"},
           {"{'stream':true,'model':'acb'}", "!has at /"}, {"[]", "!has at /"});
}

TEST(pointers_reach_any_depth_and_any_key) {
    POLICY *deep = rig_policy(JSON("remove: {at: '/**/a/**/b', unless: '/keep/**'}"));
    SIFTED(deep, {"{'a':{'b':1,'c':[[{'b':2}]]},'b':3,'x':[{'a':{'a':{'b':4}}}],'keep':{'a':{'b':5}}}",
                  "{'a':{'c':[[{}]]},'b':3,'x':[{'a':{'a':{}}}],'keep':{'a':{'b':5}}}"});
    POLICY *named = rig_policy(JSON("remove: [{at: /a~1b~0}, {at: '/x_*'}]"));
    SIFTED(named, {"{'a/b~':1,'x_1':2,'x_2':3,'a':{'b~':4}}", "{'a':{'b~':4}}"}, SAME("[1]"));
    POLICY *anywhere = rig_policy(JSON("remove: {at: '/**', where: {bad: '*'}}"));
    SIFTED(anywhere, {"{'bad':1}", "!has at /**"});
    KM_AUTO(km_buffer_drop)
    km_buffer body = quoted("[1,{'a':[{'bad':1},2,{'bad':1}],'bad':1},3,{'bad':1},4]");
    assert_int_equal(sift(anywhere, &body, SIZE_MAX).removed, 2);
    assert_slice(km_buffer_slice(&body), "[1,3,4]");
}

TEST(every_rule_that_covers_a_request_sees_the_body_as_it_came) {
    POLICY *policy = rig_policy(TASK("allow: [a.test, {host: a.test, json: {remove: {at: /a}}},"
                                     "{host: a.test, methods: PUT, json: {remove: {at: /c}}}],"
                                     "escalate: {id: ask, host: a.test, json: {refuse: {at: /a/b}}}"));
    SIFTED(policy, {"{'a':1,'c':2}", "{'c':2}"}, {"{'a':{'b':1}}", "!rule ask refuses"});
}

TEST(a_hostile_body_is_held_to_limits_and_worked_on_in_pieces) {
    POLICY *policy = rig_policy(WEB);
    KM_AUTO(km_free_drop) char *closers = repeated("", "]", 512, "");
    expect_repeated(policy, "", "[", 512, closers, NULL);
    expect_repeated(policy, "", "[", 513, "", "!limit of 512 levels");
    expect_repeated(policy, "{'", "k", 4096, "':1}", NULL);
    expect_repeated(policy, "{'", "k", 4097, "':1}", "!over 4 KiB");
    expect_repeated(policy, "", "1", 4097, "", "!is not JSON");
    static const char *const floods[][3] = {
        {"\"", "ab\\n", "\""}, {"", "    ", "1"}, {"[", "[0],", "0]"}, {"[", "{\"a\":0},", "0]"}};
    for (size_t i = 0; i < KM_COUNT(floods); i++) {
        KM_AUTO(km_free_drop) char *text = repeated(floods[i][0], floods[i][1], 100000, floods[i][2]);
        KM_AUTO(km_buffer_drop) km_buffer body = quoted(text);
        outcome got = sift(policy, &body, KM_KIB(16));
        assert_true(got.result == KM_SIEVE_PASSED && got.runs > 20 && got.most_bytes < KM_KIB(64));
    }
    KM_AUTO(km_buffer_drop) km_buffer keys = quoted("{");
    for (size_t i = 0; i <= 100000; i++)
        km_buffer_format(&keys, "\"%zu\":0,", i);
    outcome got = sift(policy, &keys, KM_KIB(256));
    assert_non_null(strstr(got.verdict.reason, "limit of 100,000 keys"));
    assert_in_range(got.most_bytes, KM_MIB(6), KM_MIB(12));
}

TEST(a_reload_that_asks_anything_new_is_not_met) {
    static const struct {
        const char *policy;
        bool is_met;
    } reloads[] = {
        {WEB, true},
        {TASK("allow: [b.test, {id: other, host: a.test, json: {refuse: {at: /mcp_servers}}}]"), true},
        {TASK("allow: [a.test, {host: b.test, json: {refuse: {at: /x}}}]"), true},
        {JSON("remove: {at: /mcp_servers}"), false},
        {JSON("remove: {at: '/tools/*', where: {type: ['web_*', mcp]}}"), false},
    };
    POLICY *policy = rig_policy(WEB);
    km_host host = rig_host("a.test");
    km_request_facts request = post_to(&host);
    KM_AUTO(km_json_duties_drop) km_json_duties duties = km_json_duties_on(rig_task(policy), &request);
    for (size_t i = 0; i < KM_COUNT(reloads); i++) {
        POLICY *reloaded = rig_policy(reloads[i].policy);
        assert_int_equal(km_json_duties_suffice(&duties, rig_task(reloaded), &request), reloads[i].is_met);
    }
}

#define TESTED(keys) "{version: 1, tasks: {default: {}}, tests: [{" keys "}]}"

TEST(an_entry_that_would_not_do_what_it_seems_to_is_an_error) {
    static const char *const cases[][2] = {
        {JSON(""), "'json' needs an entry"},
        {JSON("remove: [/tools]"), "must be a map with keys such as 'at"},
        {JSON("remove: {where: {a: b}}"), "needs the key 'at'"},
        {JSON("remove: {at: tools}"), "starts with /"},
        {JSON("remove: {at: /}"), "can't be removed"},
        {JSON("refuse: {at: /tools/}"), "empty step"},
        {JSON("refuse: {at: /tools/0}"), "by its place"},
        {JSON("refuse: {at: '/tools[*]'}"), "write /* for"},
        {JSON("refuse: {at: '/a**'}"), "whole step"},
        {JSON("refuse: {at: /a~2}"), "write ~0"},
        {JSON("refuse: {at: /a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a/a}"),
         "at most 31"},
        {JSON("refuse: {at: /a, where: {}}"), "'where' takes from 1 to 32 keys"},
        {JSON("refuse: {at: /a, where: {b: []}}"), "'b' is empty"},
        {JSON("refuse: {at: /a, where: {b: }}"), "'b' takes a pattern"},
        {JSON("refuse: {at: /a, where: {b: {c: d}}}"), "make 'at' longer"},
        {JSON("refuse: {at: /a, where: {'b*': c}}"), "plain key"},
        {JSON("refuse: {at: /a, unless: []}"), "'unless' is empty"},
        {JSON("refuse: {at: /a, unless: custom}"), "is no pointer"},
        {JSON("refuse: {at: /a, unless: [{a: b}, {}]}"), "'unless' takes from 1"},
        {TASK("deny: {host: a.test, json: {refuse: {at: /a}}}"), "belong on a rule under 'allow'"},
        {TASK("allow: {host: a.test, protocol: tls, json: {refuse: {at: /a}}}"), "relays bytes unread"},
        {TESTED("command: [ls], expect: deny, body: '1'"), "only a test of an HTTP request"},
        {TESTED("request: 'POST https://a.test/', expect: deny, body: {a: 1}"), "single quotes"},
        {TESTED("request: 'POST https://a.test/', expect: allow, removed: 1"), "needs a 'body'"},
    };
    REFUSED(cases);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_not_removed_keeps_its_bytes),
        cmocka_unit_test(no_spelling_slips_past_an_entry),
        cmocka_unit_test(only_plain_json_passes),
        cmocka_unit_test(unless_exempts_only_what_no_server_could_read_otherwise),
        cmocka_unit_test(pointers_reach_any_depth_and_any_key),
        cmocka_unit_test(every_rule_that_covers_a_request_sees_the_body_as_it_came),
        cmocka_unit_test(a_hostile_body_is_held_to_limits_and_worked_on_in_pieces),
        cmocka_unit_test(a_reload_that_asks_anything_new_is_not_met),
        cmocka_unit_test(an_entry_that_would_not_do_what_it_seems_to_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
