/* A rule's `json`: the parts of a request's body to remove, and those to refuse it for. */
#pragma once

#include "rules/json/pattern.h"

enum { KM_JSON_MAX_STEPS = 31, KM_JSON_MAX_TESTS = 32, KM_JSON_MAX_PATTERN_BYTES = 250 };

/* One key of `where`. */
typedef struct {
    km_json_word key;
    const km_json_word *patterns;
    size_t pattern_count;
} km_json_test;

/* It selects each part that is at its pointer and passes all of its tests. */
typedef struct {
    const km_json_word *steps;
    size_t step_count;
    uint32_t deep_steps; /* a bit for each that is ** */
    const km_json_test *tests;
    size_t test_count;
    km_json_leaning leaning;
} km_json_selector;

/* An entry of `remove` or `refuse`. */
typedef struct {
    bool removes;
    const char *at;                    /* as written */
    const char *text;                  /* all of it, on one line: entries that read the same act the same */
    const km_json_selector *selectors; /* the first is from `at` and `where`, any others from `unless` */
    size_t selector_count;
} km_json_entry;

typedef struct km_json_rule {
    const km_json_entry *entries;
    size_t entry_count;
} km_json_rule;
