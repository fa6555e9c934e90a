/* Finds the name that was meant, after a typo. */
#pragma once

#include "base/slice.h"

enum { KM_GUESS_MAX = 64 }; /* longer names are not compared */

/* Start it as {.typed = TEXT}, and offer it each name that would have been right. */
typedef struct {
    km_slice typed;
    km_slice best; /* borrowed; empty while none is near enough */
    size_t distance;
} km_guess;

/* What ends an error: "; did you mean 'NAME'?", or nothing. */
typedef struct {
    char text[KM_GUESS_MAX + 24];
} km_hint;

void km_guess_offer(km_guess *guess, km_slice name);
km_hint km_guess_hint(const km_guess *guess);
/* All three steps, for a table of names. */
km_hint km_hint_among(km_slice typed, const char *const *names, size_t count);
