#include "rules/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/memory.h"

enum { MAX_STEPS = 200000, MAX_DEPTH = 10000, MAX_HEAP_KIB = 8192 };

/* The subject need not be UTF-8, so a pattern can't turn that on. A `$` would pass a final newline. */
#define COMPILE_FLAGS                                                                                        \
    (PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_UTF | PCRE2_NEVER_UCP)

static void *allocate(size_t size, void *arena) {
    return km_arena_alloc(arena, 1, size);
}

static void leave_to_arena(void *memory, void *arena) {
    (void)memory, (void)arena;
}

KM_RESULT km_regex_compile(km_arena *arena, km_slice pattern, const km_regex **out, km_error *err) {
    pcre2_compile_context *context =
        pcre2_compile_context_create(pcre2_general_context_create(allocate, leave_to_arena, arena));
    pcre2_set_newline(context, PCRE2_NEWLINE_ANYCRLF);
    int code = 0;
    size_t offset = 0;
    *out = (const km_regex *)pcre2_compile((PCRE2_SPTR)pattern.ptr, pattern.len, COMPILE_FLAGS, &code,
                                           &offset, context);
    if (*out != NULL)
        return KM_OK;
    PCRE2_UCHAR cause[160];
    pcre2_get_error_message(code, cause, sizeof cause);
    return km_fail(err, KM_E_POLICY, "this is not a regular expression: %s, after %zu bytes", cause, offset);
}

/* There is no JIT: the proxy may not make memory executable. With contexts of its own, a match leaves the
 * arena alone. */
km_regex_result km_regex_match(const km_regex *regex, km_slice bytes) {
    pcre2_match_context *limits = km_must(pcre2_match_context_create(NULL));
    pcre2_match_data *data = km_must(pcre2_match_data_create(1, NULL));
    pcre2_set_match_limit(limits, MAX_STEPS);
    pcre2_set_depth_limit(limits, MAX_DEPTH);
    pcre2_set_heap_limit(limits, MAX_HEAP_KIB);
    int found = pcre2_match((const pcre2_code *)regex, (PCRE2_SPTR)bytes.ptr, bytes.len, 0, 0, data, limits);
    pcre2_match_data_free(data);
    pcre2_match_context_free(limits);
    if (found >= 0)
        return KM_REGEX_MATCHES;
    return found == PCRE2_ERROR_NOMATCH ? KM_REGEX_DIFFERS : KM_REGEX_GAVE_UP;
}
