#include "rules/glob.h"

enum { STATE_WORDS = 4 };

/* The places in the pattern that the path so far can have led to. Following them all at once is what
 * spares the matcher from backtracking. */
typedef struct {
    uint64_t words[STATE_WORDS];
} states;

_Static_assert(KM_GLOB_TEXT_MAX + 2 <= 64 * STATE_WORDS,
               "each token, a final slash and the end need a state");

static bool has(const states *set, size_t place) {
    return (set->words[place / 64] >> place % 64 & 1) != 0;
}

static bool is_empty(const states *set) {
    uint64_t any = 0;
    for (size_t i = 0; i < STATE_WORDS; i++)
        any |= set->words[i];
    return any == 0;
}

static void merge(states *set, const states *more) {
    for (size_t i = 0; i < STATE_WORDS; i++)
        set->words[i] |= more->words[i];
}

static bool take_first(states *set, size_t *place) {
    for (size_t i = 0; i < STATE_WORDS; i++)
        if (set->words[i] != 0) {
            *place = 64 * i + (size_t)__builtin_ctzll(set->words[i]);
            set->words[i] &= set->words[i] - 1;
            return true;
        }
    return false;
}

static bool is_wildcard(char token) {
    return token == KM_GLOB_STAR || token == KM_GLOB_DOUBLE_STAR;
}

/* A wildcard may match nothing, so reaching one also reaches what follows. The tokens end in a NUL. */
static void reach(states *set, const char *tokens, size_t place) {
    do
        set->words[place / 64] |= (uint64_t)1 << place % 64;
    while (is_wildcard(tokens[place++]));
}

static bool is_slash(char c) {
    return c == '/' || c == KM_ENCODED_SLASH;
}

static states step_strictly(const char *tokens, states live, char c, bool follows_slash) {
    /* A server may drop what follows these, so they can't help to match a later part of the pattern. */
    bool may_cut = c == ';' || km_path_may_end_at(c);
    states next = {0};
    for (size_t at = 0; take_first(&live, &at);) {
        char token = tokens[at];
        if (is_wildcard(token)) {
            if ((token == KM_GLOB_DOUBLE_STAR || !km_path_is_separator(c)) &&
                (!may_cut || tokens[at + 1] == '\0'))
                reach(&next, tokens, at);
        } else if (token == '/') {
            /* An empty segment can't stand for a wildcard, since servers merge doubled slashes. */
            if (is_slash(c) && (!follows_slash || tokens[at - 1] == '/'))
                reach(&next, tokens, at + 1);
        } else if (token == c) {
            reach(&next, tokens, at + 1);
        }
    }
    return next;
}

/* Most of a host's patterns differ from a path before their first wildcard, which is quick to see. */
static bool may_start_alike(km_slice tokens, km_slice path) {
    for (size_t i = 0; i < KM_MIN(tokens.len, path.len) && !is_wildcard(tokens.ptr[i]); i++)
        if (tokens.ptr[i] != path.ptr[i] && !is_slash(path.ptr[i]))
            return false;
    return true;
}

static bool matches_strictly(km_slice tokens, km_slice path) {
    if (!may_start_alike(tokens, path))
        return false;
    states live = {{1}};
    for (size_t i = 0; i < path.len && !is_empty(&live); i++)
        live = step_strictly(tokens.ptr, live, path.ptr[i], i > 0 && is_slash(path.ptr[i - 1]));
    return has(&live, tokens.len);
}

/* A whole segment of ** may also stand for no segment at all. */
static void reach_after_slash(states *set, const char *tokens, size_t place) {
    reach(set, tokens, place);
    for (; tokens[place] == KM_GLOB_DOUBLE_STAR && tokens[place + 1] == '/'; place += 2)
        reach(set, tokens, place + 2);
}

static states step_generously(const char *tokens, states live, char c) {
    bool is_separator = km_path_is_separator(c);
    states next = {0};
    for (size_t at = 0; take_first(&live, &at);) {
        char token = tokens[at];
        /* Servers merge doubled slashes, and Windows drops dots and spaces from the end of a name. */
        bool is_dropped = token == '/' && (is_separator || c == '.' || c == ' ');
        if (token == KM_GLOB_DOUBLE_STAR || (token == KM_GLOB_STAR && c != '/') || is_dropped)
            reach(&next, tokens, at);
        if (token == '/' && is_separator)
            reach_after_slash(&next, tokens, at + 1);
        else if (token == km_ascii_lower(c))
            reach(&next, tokens, at + 1);
    }
    return next;
}

/* The tokens end in a slash. So does the path, with one added for that and one for a final wildcard. */
static bool can_end(km_slice tokens, states live, const states *in_parameters) {
    merge(&live, in_parameters);
    live = step_generously(tokens.ptr, step_generously(tokens.ptr, live, '/'), '/');
    return has(&live, tokens.len);
}

static bool matches_generously(km_slice tokens, km_slice path) {
    states live = {{1}};
    if (!km_slice_starts(path, KM_SLICE("/"))) /* so that a pattern for every path covers OPTIONS * too */
        live = step_generously(tokens.ptr, live, '/');
    states in_parameters = {0}; /* waiting out a ";name=value", which ends with its segment */
    for (size_t i = 0; i < path.len && !(is_empty(&live) && is_empty(&in_parameters)); i++) {
        char c = path.ptr[i];
        if (km_path_may_end_at(c) && can_end(tokens, live, &in_parameters))
            return true;
        if (c == ';')
            merge(&in_parameters, &live);
        if (km_path_is_separator(c))
            merge(&live, &in_parameters);
        if (c == '/')
            in_parameters = (states){0};
        live = step_generously(tokens.ptr, live, c);
    }
    return can_end(tokens, live, &in_parameters);
}

bool km_glob_matches(const km_glob *glob, const km_path *path) {
    km_slice once = path->readings[0];
    km_slice fully = path->readings[1];
    bool is_single = path->reading_count == 1;
    if (glob->kind == KM_GLOB_STRICT)
        return matches_strictly(glob->tokens, once) && (is_single || matches_strictly(glob->tokens, fully));
    return matches_generously(glob->tokens, once) || (!is_single && matches_generously(glob->tokens, fully));
}

bool km_glob_matches_name(const km_glob *glob, km_slice name) {
    return matches_strictly(glob->tokens, name);
}
