/* Borrowed bytes: passed by value, not NUL-terminated. Copy one to keep it past a callback. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const char *ptr;
    size_t len;
} km_slice;

typedef struct {
    char bytes[20];
} km_digits;

/* A string literal as a slice; the _INIT form suits static tables. */
#define KM_SLICE_INIT(literal)                                                                               \
    { "" literal, sizeof(literal) - 1 }
#define KM_SLICE(literal) ((km_slice)KM_SLICE_INIT(literal))
/* The two arguments of a "%.*s". */
#define KM_SLICE_ARGS(slice) (int)(slice).len, ((slice).ptr != NULL ? (slice).ptr : "")

static inline km_slice km_slice_of(const char *text) {
    return (km_slice){text, strlen(text)};
}

/* Not constant-time: never for real keys. */
static inline bool km_slice_eq(km_slice a, km_slice b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

/* At most the first `len` bytes. */
static inline km_slice km_slice_take(km_slice slice, size_t len) {
    return (km_slice){slice.ptr, len < slice.len ? len : slice.len};
}

/* What follows the first `len` bytes, if anything. */
static inline km_slice km_slice_skip(km_slice slice, size_t len) {
    len = len < slice.len ? len : slice.len;
    return len == 0 ? slice : (km_slice){slice.ptr + len, slice.len - len};
}

static inline char km_ascii_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

/* ASCII letters compare without case, whatever the locale. */
static inline bool km_slice_eq_nocase(km_slice a, km_slice b) {
    if (a.len != b.len)
        return false;
    for (size_t i = 0; i < a.len; i++)
        if (km_ascii_lower(a.ptr[i]) != km_ascii_lower(b.ptr[i]))
            return false;
    return true;
}

bool km_slice_starts(km_slice slice, km_slice prefix);
bool km_slice_ends(km_slice slice, km_slice suffix);
bool km_slice_has(km_slice slice, char byte);
bool km_slice_contains(km_slice slice, km_slice part);

/* Returns what precedes the first `separator`, or all if there is none, and moves `rest` past it. */
km_slice km_slice_cut(km_slice *rest, char separator);
/* What follows the last `separator`, or all if there is none. */
km_slice km_slice_after_last(km_slice text, char separator);
/* Returns the next run of bytes between blanks and moves `rest` past it; empty at the end. */
km_slice km_slice_word(km_slice *rest);
/* Is it one of the runs of bytes between blanks? */
bool km_slice_has_word(km_slice words, km_slice word);
/* Without the spaces, tabs and line ends at either end. */
km_slice km_slice_trim(km_slice slice);
/* Reads decimal digits and nothing else, up to `max`. */
bool km_slice_number(km_slice digits, uint64_t max, uint64_t *out);
/* Its decimal digits, which are kept in `room`. */
km_slice km_slice_of_number(uint64_t number, km_digits *room);
/* A NUL-terminated copy, to be freed. */
char *km_slice_dup(km_slice slice) __attribute__((malloc, returns_nonnull));
