#include "rules/json/selector.h"

static bool has_bit(uint32_t bits, size_t index) {
    return (bits >> index & 1) != 0;
}

/* A ** may stand for no step at all. */
static uint32_t with_empty_steps(const km_json_selector *selector, uint32_t reached) {
    for (uint32_t former = 0; former != reached;) {
        former = reached;
        reached |= (reached & selector->deep_steps) << 1;
    }
    return reached;
}

km_json_standing km_json_selector_start(const km_json_selector *selector) {
    return (km_json_standing){.reached = with_empty_steps(selector, 1)};
}

static bool meets_first_time(uint32_t *met, size_t index) {
    bool is_first = !has_bit(*met, index);
    *met |= 1U << index;
    return is_first;
}

static bool follow_steps(const km_json_selector *selector, km_json_standing *parent, const km_json_word *key,
                         km_json_standing *child) {
    uint32_t reached = parent->reached & selector->deep_steps;
    for (size_t i = 0; i < selector->step_count; i++) {
        const km_json_word *step = &selector->steps[i];
        if (!has_bit(parent->reached & ~selector->deep_steps, i) ||
            !(key != NULL ? km_json_pattern_matches(step, key, selector->leaning)
                          : km_json_pattern_is_any(step)))
            continue;
        if (!km_slice_has(step->exact, '*') && !meets_first_time(&parent->steps_met, i))
            return false;
        reached |= 2U << i;
    }
    child->reached = with_empty_steps(selector, reached);
    return true;
}

static bool find_tests(const km_json_selector *selector, km_json_standing *parent, const km_json_word *key,
                       km_json_standing *child) {
    for (size_t i = 0; i < selector->test_count; i++) {
        const km_json_word *wanted = &selector->tests[i].key;
        if (!km_slice_eq(wanted->folded, key->folded))
            continue;
        if (!meets_first_time(&parent->tests_met, i))
            return false;
        if (selector->leaning == KM_JSON_GENEROUS || km_slice_eq(wanted->exact, key->exact))
            child->answers |= 1U << i;
    }
    return true;
}

bool km_json_selector_enter(const km_json_selector *selector, km_json_standing *parent,
                            const km_json_word *key, km_json_standing *child) {
    *child = (km_json_standing){0};
    if (parent->reached == 0)
        return true;
    return follow_steps(selector, parent, key, child) &&
           (key == NULL || !has_bit(parent->reached, selector->step_count) ||
            find_tests(selector, parent, key, child));
}

size_t km_json_selector_answer(const km_json_selector *selector, km_json_standing *parent,
                               const km_json_standing *child, const km_json_word *value) {
    size_t tried = 0;
    for (size_t i = 0; i < selector->test_count; i++)
        for (size_t j = 0; has_bit(child->answers, i) && j < selector->tests[i].pattern_count; j++, tried++) {
            const km_json_word *pattern = &selector->tests[i].patterns[j];
            if (value != NULL ? km_json_pattern_matches(pattern, value, selector->leaning)
                              : km_json_pattern_is_any(pattern))
                parent->passed |= 1U << i;
        }
    return tried;
}

bool km_json_selector_selects(const km_json_selector *selector, const km_json_standing *part) {
    return has_bit(part->reached, selector->step_count) &&
           part->passed == ((uint64_t)1 << selector->test_count) - 1;
}
