#include "cli/author/path_patterns.h"
#include "tests/unit/base/rig.h"

static km_strings words_of(const char *text) {
    km_strings words = {0};
    for (km_slice rest = km_slice_of(text); rest.len > 0;)
        km_strings_add(&words, km_slice_cut(&rest, ' '));
    return words;
}

/* A # in `paths` stands for each of `siblings` names in turn. */
static void assert_starred(km_starring starring, const char *paths, char siblings, const char *refusals,
                           const char *expected) {
    KM_AUTO(km_arena_drop) km_arena arena = {0};
    KM_AUTO(km_strings_drop) km_strings asked = words_of(paths);
    KM_AUTO(km_strings_drop) km_strings refused = words_of(refusals);
    km_path_case *cases = NULL;
    size_t count = 0;
    for (size_t i = 0; i < asked.count * (size_t)siblings; i++) {
        char *path = km_arena_text(&arena, km_slice_of(asked.items[i / (size_t)siblings]));
        for (char *mark = NULL; (mark = strchr(path, '#')) != NULL;)
            *mark = (char)('m' + i % (size_t)siblings);
        km_path_case next = {path, NULL};
        KM_APPEND(&arena, cases, count, next);
    }
    km_patterns_choose(&arena, cases, count, &refused, starring);
    KM_AUTO(km_buffer_drop) km_buffer chosen = {0};
    for (size_t i = 0; i < count; i++)
        if (i == 0 || cases[i].pattern != cases[i - 1].pattern)
            km_buffer_format(&chosen, "%s%s", i > 0 ? " " : "",
                             cases[i].pattern != NULL ? cases[i].pattern : "none");
    assert_string_equal(km_buffer_text(&chosen), expected);
}

#define assert_patterns(...) assert_starred(KM_STAR_FOR_ANY_ID, __VA_ARGS__)

TEST(a_change_gets_a_star_only_where_its_paths_differ_or_have_a_key) {
    static const char *const cases[][2] = {
        {"/users/12 /users/12", "/users/12"},
        {"/users/12/ /users/13/", "/users/*/"},
        {"/users/12 /teams/13", "/users/12 /teams/13"},
        {"/orgs/5/users/12 /orgs/5/users/13 /orgs/5/users/12", "/orgs/5/users/*"},
        {"/orgs/5/users/12 /orgs/6/users/13", "/orgs/*/users/*"},
        {"/bot[KEY]/chats/7", "/bot*/chats/7"},
        {"/1 /2 / * x", "/1 /2 / none"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_starred(KM_STAR_FOR_VARIED_IDS, cases[i][0], 1, "", cases[i][1]);
}

TEST(ids_hashes_and_versions_become_stars_and_names_stay) {
    static const char *const cases[][2] = {
        {"/v1/users/42/keys", "/v1/users/*/keys"},
        {"/jobs/123e4567-e89b-12d3-a456-426614174000.log", "/jobs/*.log"},
        {"/commit/9fceb02", "/commit/*"},
        {"/v1/files/file_011CNha8iCJcU1wXNR6q4V8w", "/v1/files/file_*"},
        {"/get/v1.22.3/tool-1.0rc1.tar.gz", "/get/v*/tool-*.tar.gz"},
        {"/p/ab/0c/0123456789abcdef0123/x", "/p/*/*/*/x"},
        {"/hook/[KEY][KEY]/send", "/hook/*/send"},
        {"/oauth2/v2/decade/sha-256/ab/", "/oauth2/v2/decade/sha-256/ab/"},
        {"/42", "/42"},
        {"/users/7 /users/me", "/users/*"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_patterns(cases[i][0], 1, "", cases[i][1]);
}

TEST(no_byte_of_a_path_is_read_as_a_wildcard) {
    static const char *const cases[][2] = {
        {"/**", "/%2A%2A"},
        {"/a/*/1234*", "/a/%2A/*%2A"},
        {"/a{b}?\"\\\xc3\xa9%", "/a%7Bb%7D%3F%22%5C%C3%A9%25"},
        {"/@scope%2fname/%31%32%33%34", "/@scope%2fname/%31%32%33%34"},
        {"/a/../b", "none"},
        {"/a/%252e", "none"},
        {"/a\n", "none"},
        {"*", "none"},
    };
    for (size_t i = 0; i < KM_COUNT(cases); i++)
        assert_patterns(cases[i][0], 1, "", cases[i][1]);
}

TEST(only_many_siblings_become_a_star) {
    assert_patterns(
        "/docs/#/index", 7, "",
        "/docs/m/index /docs/n/index /docs/o/index /docs/p/index /docs/q/index /docs/r/index /docs/s/index");
    assert_patterns("/docs/#/index /docs/m/other", 8, "", "/docs/*/index /docs/m/other");
    assert_patterns("/# /#/-/#-1.2.3.tgz", 8, "", "/* /*/-/*-*.tgz");
}

TEST(no_pattern_covers_what_was_refused_in_any_spelling) {
    assert_patterns("/users/7 /teams/7", 1, "/USERS/8/", "/users/7 /teams/*");
    assert_patterns("/a/#", 8, "/a/admin", "/a/m /a/n /a/o /a/p /a/q /a/r /a/s /a/t");
    assert_patterns("/Admin", 1, "/admin", "none");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_change_gets_a_star_only_where_its_paths_differ_or_have_a_key),
        cmocka_unit_test(ids_hashes_and_versions_become_stars_and_names_stay),
        cmocka_unit_test(no_byte_of_a_path_is_read_as_a_wildcard),
        cmocka_unit_test(only_many_siblings_become_a_star),
        cmocka_unit_test(no_pattern_covers_what_was_refused_in_any_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
