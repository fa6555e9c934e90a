#include "base/spelling.h"

#include <stdio.h>

#include "base/macros.h"

enum { MAX_SLIPS = 3 };

static bool is_alike(char a, char b) {
    return km_ascii_lower(a) == km_ascii_lower(b) || (a == '-' && b == '_') || (a == '_' && b == '-');
}

/* How many letters must be added, dropped, changed, or swapped with the next. */
static size_t count_slips(km_slice a, km_slice b) {
    size_t slips[KM_GUESS_MAX + 1][KM_GUESS_MAX + 1];
    for (size_t i = 0; i <= a.len; i++)
        for (size_t j = 0; j <= b.len; j++) {
            size_t least = i + j;
            if (i > 0 && j > 0)
                least = KM_MIN(slips[i - 1][j - 1] + !is_alike(a.ptr[i - 1], b.ptr[j - 1]),
                               KM_MIN(slips[i - 1][j], slips[i][j - 1]) + 1);
            if (i > 1 && j > 1 && is_alike(a.ptr[i - 1], b.ptr[j - 2]) &&
                is_alike(a.ptr[i - 2], b.ptr[j - 1]))
                least = KM_MIN(least, slips[i - 2][j - 2] + 1);
            slips[i][j] = least;
        }
    return slips[a.len][b.len];
}

/* As "mem" is to "memory", or "allowed_hosts" to "allow". */
static bool is_start_of(km_slice start, km_slice whole) {
    return start.len >= 3 && km_slice_eq_nocase(start, km_slice_take(whole, start.len));
}

void km_guess_offer(km_guess *guess, km_slice name) {
    km_slice typed = guess->typed;
    if (typed.len > KM_GUESS_MAX || name.len > KM_GUESS_MAX || km_slice_eq(typed, name))
        return;
    size_t distance = count_slips(typed, name);
    bool is_near = distance <= KM_MIN((typed.len + 1) / 3, MAX_SLIPS) || is_start_of(typed, name) ||
                   is_start_of(name, typed);
    if (is_near && (guess->best.len == 0 || distance < guess->distance))
        *guess = (km_guess){typed, name, distance};
}

km_hint km_guess_hint(const km_guess *guess) {
    km_hint hint = {""};
    if (guess->best.len > 0)
        snprintf(hint.text, sizeof hint.text, "; did you mean '%.*s'?", KM_SLICE_ARGS(guess->best));
    return hint;
}

km_hint km_hint_among(km_slice typed, const char *const *names, size_t count) {
    km_guess guess = {.typed = typed};
    for (size_t i = 0; i < count; i++)
        km_guess_offer(&guess, km_slice_of(names[i]));
    return km_guess_hint(&guess);
}
