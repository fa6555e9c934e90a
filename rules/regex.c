#include "rules/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/memory.h"

enum { MAX_STEPS = 200000, MAX_DEPTH = 10000, MAX_HEAP_KIB = 8192 };

/* The subject need not be UTF-8, so a pattern can't turn that on. A `$` would pass a final newline. */
#define COMMON_FLAGS (PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_UTF | PCRE2_NEVER_UCP)

static void *allocate(size_t size, void *arena) {
    return km_arena_alloc(arena, 1, size);
}

static void leave_to_arena(void *memory, void *arena) {
    (void)memory, (void)arena;
}

static KM_RESULT compile(km_arena *arena, km_slice pattern, uint32_t flags, const km_regex **out,
                         km_error *err) {
    pcre2_compile_context *context =
        pcre2_compile_context_create(pcre2_general_context_create(allocate, leave_to_arena, arena));
    pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    int code = 0;
    size_t offset = 0;
    *out = (const km_regex *)pcre2_compile((PCRE2_SPTR)pattern.ptr, pattern.len, COMMON_FLAGS | flags, &code,
                                           &offset, context);
    if (*out != NULL)
        return KM_OK;
    PCRE2_UCHAR cause[160];
    pcre2_get_error_message(code, cause, sizeof cause);
    return km_fail(err, KM_E_POLICY, "this is not a regular expression: %s, after %zu bytes", cause, offset);
}

KM_RESULT km_regex_compile(km_arena *arena, km_slice pattern, const km_regex **out, km_error *err) {
    return compile(arena, pattern, PCRE2_ANCHORED | PCRE2_ENDANCHORED, out, err);
}

KM_RESULT km_regex_compile_for_search(km_arena *arena, km_slice pattern, const km_regex **out,
                                      km_error *err) {
    return compile(arena, pattern, PCRE2_AUTO_CALLOUT, out, err);
}

/* There is no JIT: the proxy may not make memory executable. With contexts of its own, a match leaves the
 * arena alone. */
typedef struct {
    pcre2_match_context *limits;
    pcre2_match_data *data;
} matcher;

static matcher matcher_make(void) {
    matcher self = {km_must(pcre2_match_context_create(NULL)), km_must(pcre2_match_data_create(1, NULL))};
    pcre2_set_match_limit(self.limits, MAX_STEPS);
    pcre2_set_depth_limit(self.limits, MAX_DEPTH);
    pcre2_set_heap_limit(self.limits, MAX_HEAP_KIB);
    return self;
}

static void matcher_drop(matcher *self) {
    pcre2_match_data_free(self->data);
    pcre2_match_context_free(self->limits);
}

static km_regex_result find(const matcher *self, const km_regex *regex, km_slice bytes, size_t from,
                            uint32_t flags) {
    int found = pcre2_match((const pcre2_code *)regex, (PCRE2_SPTR)bytes.ptr, bytes.len, from, flags,
                            self->data, self->limits);
    if (found >= 0)
        return KM_REGEX_MATCHES;
    return found == PCRE2_ERROR_NOMATCH ? KM_REGEX_DIFFERS : KM_REGEX_GAVE_UP;
}

km_regex_result km_regex_match(const km_regex *regex, km_slice bytes) {
    KM_AUTO(matcher_drop) matcher self = matcher_make();
    return find(&self, regex, bytes, 0, 0);
}

typedef struct {
    size_t *budget;
    size_t position;
} search_meter;

/* PCRE2's own limit begins afresh at each starting place, and doesn't count the bytes that a repeat runs
 * over. So it would let a search take quadratic time. */
static int count_work(pcre2_callout_block *step, void *user) {
    search_meter *meter = user;
    size_t work = 1 + step->current_position - KM_MIN(step->current_position, meter->position);
    meter->position = step->current_position;
    *meter->budget -= KM_MIN(work, *meter->budget);
    return *meter->budget == 0 ? PCRE2_ERROR_CALLOUT : 0;
}

km_regex_result km_regex_search(const km_regex *regex, km_slice bytes, size_t *budget, km_found_fn *on_found,
                                void *owner) {
    KM_AUTO(matcher_drop) matcher self = matcher_make();
    search_meter meter = {0};
    meter.budget = budget;
    pcre2_set_callout(self.limits, count_work, &meter);
    const size_t *span = pcre2_get_ovector_pointer(self.data);
    for (size_t from = 0;; from = span[1]) {
        km_regex_result result = find(&self, regex, bytes, from, PCRE2_NOTEMPTY);
        if (result != KM_REGEX_MATCHES)
            return result == KM_REGEX_DIFFERS && from > 0 ? KM_REGEX_MATCHES : result;
        on_found(owner, span[0], span[1]);
    }
}
