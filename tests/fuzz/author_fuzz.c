/* Writing policies: an addition changes nothing else, and a learned pattern allows no more than it must. */
#include "cli/author/draft.h"
#include "cli/author/path_patterns.h"
#include "rules/glob.h"
#include "tests/fuzz/fuzz.h"

static void check_draft(km_slice text) {
    static const km_draft_entry entries[] = {{"{host: n, paths: [\n/a]}", "why"}, {"added", NULL}};
    KM_AUTO(km_draft_drop) km_draft draft = {.name = "p"};
    km_error err;
    km_buffer_add(&draft.text, text);
    if (km_failed(km_draft_append(&draft, KM_KEYS("t", "a"), entries, KM_COUNT(entries), &err))) {
        REQUIRE(km_slice_eq(km_buffer_slice(&draft.text), text));
        return;
    }
    REQUIRE(km_draft_has(&draft, KM_KEYS("t", "a")));
    REQUIRE(km_slice_contains(km_buffer_slice(&draft.text), KM_SLICE("added")));
}

static bool matches(km_arena *arena, const char *pattern, km_glob_kind kind, const char *sent) {
    static km_path path;
    km_glob glob;
    km_error err;
    REQUIRE(!km_failed(km_glob_compile(arena, km_slice_of(pattern), kind, &glob, &err)));
    return km_path_read(km_slice_of(sent), &path) == NULL && km_glob_matches(&glob, &path);
}

/* A path a line, of which the first was refused. */
static void check_patterns(km_slice lines) {
    KM_AUTO(km_arena_drop) km_arena arena = {0};
    km_strings refused = {0};
    km_path_case *cases = NULL;
    size_t count = 0;
    km_arena_add_string(&arena, &refused, km_arena_text(&arena, km_slice_cut(&lines, '\n')));
    while (lines.len > 0) {
        km_path_case next = {km_arena_text(&arena, km_slice_cut(&lines, '\n')), NULL};
        KM_APPEND(&arena, cases, count, next);
    }
    km_patterns_choose(&arena, cases, count, &refused,
                       count % 2 ? KM_STAR_FOR_ANY_ID : KM_STAR_FOR_VARIED_IDS);
    for (size_t i = 0; i < count; i++) {
        const char *pattern = cases[i].pattern;
        REQUIRE(pattern == NULL ||
                (strstr(pattern, "**") == NULL && matches(&arena, pattern, KM_GLOB_STRICT, cases[i].path) &&
                 !matches(&arena, pattern, KM_GLOB_GENEROUS, refused.items[0])));
    }
}

static void check(km_slice input) {
    (km_slice_starts(input, KM_SLICE("/")) ? check_patterns : check_draft)(input);
}

FUZZ(check)
