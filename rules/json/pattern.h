/* Patterns for the keys and values of a JSON body, in which * stands for any text. */
#pragma once

#include "rules/arena.h"

/* Servers read one body in different ways, so what selects a part and what exempts it lean opposite ways. */
typedef enum {
    KM_JSON_GENEROUS, /* matches if some server might read the text that way, as one that ignores case */
    KM_JSON_STRICT    /* matches only if every server does */
} km_json_leaning;

/* A key, a value or a pattern, without escapes. */
typedef struct {
    km_slice exact, folded;
    bool is_partial; /* more follows, which was not read or which servers read differently */
} km_json_word;

/* `room` has space for `text.len` bytes, and the result borrows from both. */
km_json_word km_json_word_of(km_slice text, char *room);
km_json_word km_json_word_keep(km_arena *arena, km_slice text);

static inline bool km_json_pattern_is_any(const km_json_word *pattern) {
    return km_slice_eq(pattern->exact, KM_SLICE("*"));
}

bool km_json_pattern_matches(const km_json_word *pattern, const km_json_word *word, km_json_leaning leaning);
