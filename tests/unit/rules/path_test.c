#include <fnmatch.h>

#include "base/memory.h"
#include "rules/glob.h"
#include "tests/unit/rules/rig.h"

enum { ROUNDS = 20000 };

static km_path path;

static bool matches(km_glob_kind kind, const char *pattern, const char *sent) {
    KM_AUTO(km_arena_drop) km_arena arena = {0};
    km_glob glob;
    km_error err;
    if (km_failed(km_glob_compile(&arena, km_slice_of(pattern), kind, &glob, &err)))
        fail_msg("%s: %s", pattern, err.reason);
    if (km_path_read(km_slice_of(sent), &path) != NULL)
        fail_msg("%s was refused", sent);
    return km_glob_matches(&glob, &path);
}

typedef enum { NEITHER, DENY_ONLY, BOTH } matched_by;

/* `paths` are separated by spaces. */
static void expect(const char *pattern, matched_by expected, const char *paths) {
    for (km_slice rest = km_slice_of(paths); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *sent = km_slice_dup(km_slice_word(&rest));
        if (matches(KM_GLOB_STRICT, pattern, sent) != (expected == BOTH) ||
            matches(KM_GLOB_GENEROUS, pattern, sent) != (expected != NEITHER))
            fail_msg("%s against %s", pattern, sent);
    }
}

TEST(a_star_stays_in_its_segment_and_two_cross) {
    expect("/pub/*", BOTH, "/pub/ /pub/a /pub/a..b /pub/... /pub/.a /pub/a;b /pub/100% /pub/caf%c3%a9");
    expect("/pub/*", DENY_ONLY, "/pub /pub/a/ /pub/a%2fb /pub/a%252fb /pub/a\\b");
    expect("/pub/*", NEITHER, "/pub/a/b /pubs/a /x/pub/a *");
    expect("/pub/**", BOTH, "/pub/ /pub/a/b/ /pub//a /pub/a%2fb;c");
    expect("/pub/**", NEITHER, "/public /");
    expect("/a/**/c", BOTH, "/a/b/c /a/c/c/c");
    expect("/a/**/c", DENY_ONLY, "/a/c /a//c");
    expect("/a/**/c", NEITHER, "/a/bc /a/b/cc");
    expect("/", BOTH, "/");
    expect("/", NEITHER, "/a");
    expect("/**", DENY_ONLY, "*");
}

TEST(a_deny_covers_spellings_that_an_allow_does_not) {
    expect("/a/*/c", BOTH, "/a/b/c /%61/b/c /a%2fb/c");
    expect("/a/*/c", DENY_ONLY,
           "/A/b/C /a/b/c/ //a/b//c /a/b/c. /a/b/c%20 /a\\b\\c /a%5cb%5Cc /%2561/b/c /%25%36%31/b/c /a;x/b/c "
           "/a/b;x/c /;x/a/b/c /a;x%2fy/b/c /a%3bx%2fb/c /a/b/c;x /a/b/c%3fx /a/b/c%23x/y /a/b%2fb/c /a//c "
           "/a/b%3f/c");
    expect("/a/*/c", NEITHER, "/a/c /a/b/c/d /a/b/c.json /a/b/c;x/d /a/b/b/c");
    expect("/pub/*.txt", DENY_ONLY, "/pub/key;.txt /pub/key%3f.txt /pub/key%2523.txt");
    expect("/*data", DENY_ONLY, "/%25adata");
}

TEST(a_pattern_is_decoded_too) {
    expect("/@scope%2fname", BOTH, "/@scope%2Fname /%40scope/name");
    expect("/a%2a", BOTH, "/a* /a%2A");
    expect("/a%2a", NEITHER, "/ab");
    expect("/Admin/", DENY_ONLY, "/admin");
}

TEST(paths_that_servers_disagree_on_have_a_flaw) {
    static const char *const cases[][2] = {
        {"a dot segment",
         "/pub/../x /pub/%2e%2E/x /pub/.%2e/x /pub/..%2fx /pub/./x /pub/.. /pub/. /pub\\..\\x /pub%2f..%5cx "
         "/pub/..;x/y /pub/%252e%252e/x /pub/%25%32%65/x /pub/..%20/x /pub/..%3f ../x"},
        {"a control character", "/a%00 /a%2500 /.%09./x /a%0d%0a /a%01b /a\001b /a%7f"},
        {"a fragment", "/a#/b"},
        {"a non-standard encoding", "/%u002e /%25U002e /%c0%ae /%c1%9c /%e0%80%ae /%f0%80%80%ae"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        for (km_slice rest = km_slice_of(cases[i][1]); rest.len > 0;) {
            km_slice sent = km_slice_word(&rest);
            const char *flaw = km_path_read(sent, &path);
            if (flaw == NULL || strcmp(flaw, cases[i][0]) != 0)
                fail_msg("%.*s", KM_SLICE_ARGS(sent));
        }
}

TEST(a_flaw_is_refused_only_where_the_hosts_rules_name_paths) {
    POLICY *policy = rig_policy(TASK("allow: [{host: a.test, paths: /pub/*}, a.test, b.test, c.test], deny: "
                                     "[{host: b.test, paths: /x}, x.b.test]"));
    EXPECT(policy, {"GET https://a.test/pub/../x", "request-not-allowed"},
           {"GET https://a.test/pub/a..b?q=../x", "allowed allow[0]"},
           {"GET https://y.b.test/y/../x", "request-not-allowed"},
           {"GET https://x.b.test/y/../x", "denied-by-rule deny[1]"},
           {"GET https://b.test:81/./x", "port-not-allowed"},
           {"GET https://y.a.test/pub/../x", "allowed allow[1]"},
           {"GET https://c.test/pub/%2e%2e/x%00", "allowed allow[3]"});
}

TEST(the_longest_pattern_and_path_need_no_backtracking) {
    KM_AUTO(km_buffer_drop) km_buffer pattern = {0};
    KM_AUTO(km_buffer_drop) km_buffer sent = {0};
    km_buffer_add_text(&pattern, "/");
    while (km_buffer_len(&pattern) < KM_GLOB_TEXT_MAX - 1)
        km_buffer_add_text(&pattern, "*a");
    km_buffer_add_text(&pattern, "b");
    km_buffer_add_text(&sent, "/%61");
    while (km_buffer_len(&sent) < KM_PATH_MAX)
        km_buffer_add_text(&sent, "a");
    expect(km_buffer_text(&pattern), NEITHER, km_buffer_text(&sent));
    sent.data[KM_PATH_MAX - 1] = 'b';
    expect(km_buffer_text(&pattern), BOTH, km_buffer_text(&sent));
    km_buffer_add_text(&sent, "a");
    assert_non_null(km_path_read(km_buffer_slice(&sent), &path));
}

static void add_segments(km_buffer *out, const char *const *segments, size_t count, uint64_t *seed) {
    for (size_t left = 1 + rig_random(seed, 3); left > 0; left--)
        km_buffer_format(out, "/%s", segments[rig_random(seed, count)]);
}

static void add_encoded(km_buffer *out, char c, uint64_t *seed) {
    uint32_t depth = rig_random(seed, 6);
    if (depth < 3)
        km_buffer_add_byte(out, c);
    else
        km_buffer_format(out, "%%%.*s%02x", 2 * ((int)depth - 3), "2525", c);
}

/* Another spelling that some server takes for the same path. */
static void respell(km_slice plain, km_buffer *out, uint64_t *seed) {
    static const char *const slashes[] = {"/", "/", "//", "\\", ";v=1/", "/;/"};
    static const char *const endings[] = {"", "", "/", ";v", "%3fq/r", "%23"};
    for (size_t i = 0; i < plain.len; i++) {
        if (plain.ptr[i] != '/') {
            add_encoded(out, rig_any_case(seed, plain.ptr[i]), seed);
            continue;
        }
        for (const char *c = RIG_PICK(seed, slashes); *c != '\0'; c++)
            add_encoded(out, *c, seed);
    }
    km_buffer_add_text(out, RIG_PICK(seed, endings));
}

TEST(plain_paths_match_as_fnmatch_says_and_no_respelling_escapes_a_deny) {
    static const char *const names[] = {"a", "b", "ab", "ba", "a.b"};
    static const char *const globs[] = {"a", "b", "*", "a*", "*b", "*a*", "*.b"};
    uint64_t seed = 5;
    int matched = 0;
    for (int round = 0; round < ROUNDS; round++) {
        KM_AUTO(km_buffer_drop) km_buffer pattern = {0};
        KM_AUTO(km_buffer_drop) km_buffer plain = {0};
        KM_AUTO(km_buffer_drop) km_buffer sent = {0};
        add_segments(&pattern, globs, KM_COUNT(globs), &seed);
        add_segments(&plain, names, KM_COUNT(names), &seed);
        bool is_match = fnmatch(km_buffer_text(&pattern), km_buffer_text(&plain), FNM_PATHNAME) == 0;
        assert_int_equal(matches(KM_GLOB_STRICT, km_buffer_text(&pattern), km_buffer_text(&plain)), is_match);
        if (!is_match && !km_slice_ends(km_buffer_slice(&pattern), KM_SLICE("/*")))
            expect(km_buffer_text(&pattern), NEITHER, km_buffer_text(&plain));
        respell(km_buffer_slice(&plain), &sent, &seed);
        if (is_match && !matches(KM_GLOB_GENEROUS, km_buffer_text(&pattern), km_buffer_text(&sent)))
            fail_msg("%s escapes %s", km_buffer_text(&sent), km_buffer_text(&pattern));
        matched += is_match;
    }
    assert_true(matched > 1000);
}

TEST(no_respelling_hides_a_dot_segment) {
    static const char *const plain[] = {"/..", "/a/../b", "/./a", "/a/b/."};
    uint64_t seed = 6;
    for (int round = 0; round < ROUNDS; round++) {
        KM_AUTO(km_buffer_drop) km_buffer sent = {0};
        respell(km_slice_of(RIG_PICK(&seed, plain)), &sent, &seed);
        if (km_path_read(km_buffer_slice(&sent), &path) == NULL)
            fail_msg("%s", km_buffer_text(&sent));
    }
}

TEST(a_deny_covers_whatever_the_same_allow_would) {
    static const char *const globs[] = {"a", "*", "**", "a*", "**a", "", "A;", "%2f"};
    static const char *const names[] = {"a", "A;", "", "%61", "%2561", "a%2fa", "a;a", "a\\", "a%3f", "a."};
    uint64_t seed = 7;
    int allowed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        KM_AUTO(km_buffer_drop) km_buffer pattern = {0};
        KM_AUTO(km_buffer_drop) km_buffer sent = {0};
        add_segments(&pattern, globs, KM_COUNT(globs), &seed);
        add_segments(&sent, names, KM_COUNT(names), &seed);
        if (matches(KM_GLOB_STRICT, km_buffer_text(&pattern), km_buffer_text(&sent))) {
            expect(km_buffer_text(&pattern), BOTH, km_buffer_text(&sent));
            allowed++;
        }
    }
    assert_true(allowed > 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_star_stays_in_its_segment_and_two_cross),
        cmocka_unit_test(a_deny_covers_spellings_that_an_allow_does_not),
        cmocka_unit_test(a_pattern_is_decoded_too),
        cmocka_unit_test(paths_that_servers_disagree_on_have_a_flaw),
        cmocka_unit_test(a_flaw_is_refused_only_where_the_hosts_rules_name_paths),
        cmocka_unit_test(the_longest_pattern_and_path_need_no_backtracking),
        cmocka_unit_test(plain_paths_match_as_fnmatch_says_and_no_respelling_escapes_a_deny),
        cmocka_unit_test(no_respelling_hides_a_dot_segment),
        cmocka_unit_test(a_deny_covers_whatever_the_same_allow_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
