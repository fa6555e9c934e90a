/* Whether one path pattern takes in all of another. */
#include "base/buffer.h"
#include "rules/glob.h"

static bool is_wildcard(char token) {
    return token == KM_GLOB_STAR || token == KM_GLOB_DOUBLE_STAR;
}

/* Does the wildcard at `at` match all that the other pattern's token does? */
static bool swallows(const km_glob *wide, size_t at, char token, bool is_last) {
    bool may_cut = token == ';' || km_path_may_end_at(token) || (is_last && is_wildcard(token));
    if (wide->kind == KM_GLOB_STRICT && may_cut && at + 1 < wide->tokens.len)
        return false;
    return wide->tokens.ptr[at] == KM_GLOB_DOUBLE_STAR ||
           (token != KM_GLOB_DOUBLE_STAR && !km_path_is_separator(token));
}

/* Matches the tokens as if they were a path. `reached[i]` is whether the first i of `wide` match so far. */
static bool matches_tokens(const km_glob *wide, km_slice tokens) {
    const char *own = wide->tokens.ptr;
    bool reached[KM_GLOB_TEXT_MAX + 2] = {true};
    for (size_t i = 0; i < tokens.len; i++) {
        bool next[KM_COUNT(reached)] = {false};
        bool is_alive = false;
        for (size_t at = 0; at < wide->tokens.len; at++) {
            if (!is_wildcard(own[at])) {
                next[at + 1] = reached[at] && own[at] == tokens.ptr[i];
            } else {
                next[at] |= reached[at] && swallows(wide, at, tokens.ptr[i], i + 1 == tokens.len);
                next[at + 1] = next[at];
            }
            is_alive |= next[at + 1];
        }
        if (!is_alive)
            return false;
        memcpy(reached, next, sizeof reached);
    }
    return reached[wide->tokens.len];
}

static bool matches_literal(const km_glob *glob, km_slice literal) {
    km_path path;
    path.readings[0] = path.readings[1] = literal;
    path.reading_count = 1;
    return km_glob_matches(glob, &path);
}

bool km_glob_covers(const km_glob *wide, const km_glob *narrow) {
    km_slice tokens = narrow->tokens;
    if (wide->kind == narrow->kind && km_slice_eq(wide->tokens, tokens))
        return true;
    if (wide->kind == KM_GLOB_STRICT && narrow->kind == KM_GLOB_GENEROUS)
        return false;
    if (narrow->kind == KM_GLOB_STRICT && !km_slice_has(tokens, KM_GLOB_STAR) &&
        !km_slice_has(tokens, KM_GLOB_DOUBLE_STAR) && wide->kind == KM_GLOB_GENEROUS)
        return matches_literal(wide, tokens);
    if (wide->kind == KM_GLOB_STRICT)
        return !km_slice_contains(tokens, KM_SLICE("//")) && matches_tokens(wide, tokens);
    KM_AUTO(km_buffer_drop) km_buffer folded = {0};
    for (size_t i = 0; i < tokens.len; i++)
        km_buffer_add_byte(&folded, km_ascii_lower(tokens.ptr[i]));
    if (!km_slice_ends(tokens, KM_SLICE("/")))
        km_buffer_add_byte(&folded, '/');
    return matches_tokens(wide, km_buffer_slice(&folded));
}
