/* Regular expressions that match the whole of some bytes, or search them, with a bound on the work. */
#pragma once

#include "base/status.h"
#include "rules/arena.h"

typedef struct km_regex km_regex;
typedef enum { KM_REGEX_DIFFERS, KM_REGEX_MATCHES, KM_REGEX_GAVE_UP } km_regex_result;

/* It lives in the arena, and any number of threads may match with it at once. */
KM_RESULT km_regex_compile(km_arena *arena, km_slice pattern, const km_regex **out, km_error *err);
km_regex_result km_regex_match(const km_regex *regex, km_slice bytes);

typedef void km_found_fn(void *owner, size_t start, size_t end);

KM_RESULT km_regex_compile_for_search(km_arena *arena, km_slice pattern, const km_regex **out, km_error *err);
/* Shows each match that isn't empty, from left to right. Each step, and each byte that it passes, is taken
 * from `budget`; the search gives up when that is spent. */
km_regex_result km_regex_search(const km_regex *regex, km_slice bytes, size_t *budget, km_found_fn *on_found,
                                void *owner);
