/* Follows one selector down through a body, in a single pass. */
#pragma once

#include "rules/json/rule.h"

/* How a selector stands at one part of the body. */
typedef struct {
    uint32_t reached;           /* bit N: the way to this part can be the pointer's first N steps */
    uint32_t steps_met;         /* those that a key of this part has matched */
    uint32_t tests_met, passed; /* those whose key it has, and those whose value matches too */
    uint32_t answers;           /* the tests of its parent that its value decides */
} km_json_standing;

km_json_standing km_json_selector_start(const km_json_selector *selector);
/* `key` is NULL for an array's item. False if the parent has had a key of the selector's in another case: a
 * server may then take either value, or merge the two. */
bool km_json_selector_enter(const km_json_selector *selector, km_json_standing *parent,
                            const km_json_word *key, km_json_standing *child);
/* `value` is NULL for an object or an array. Returns how many patterns it tried. */
size_t km_json_selector_answer(const km_json_selector *selector, km_json_standing *parent,
                               const km_json_standing *child, const km_json_word *value);
/* Once the part has ended. */
bool km_json_selector_selects(const km_json_selector *selector, const km_json_standing *part);
