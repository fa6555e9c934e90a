#include "base/slice.h"

#include "base/memory.h"

bool km_slice_starts(km_slice slice, km_slice prefix) {
    return km_slice_eq(km_slice_take(slice, prefix.len), prefix);
}

bool km_slice_ends(km_slice slice, km_slice suffix) {
    return slice.len >= suffix.len && km_slice_eq(km_slice_skip(slice, slice.len - suffix.len), suffix);
}

bool km_slice_has(km_slice slice, char byte) {
    return slice.len > 0 && memchr(slice.ptr, byte, slice.len) != NULL;
}

bool km_slice_contains(km_slice slice, km_slice part) {
    return part.len == 0 ||
           (slice.len >= part.len && memmem(slice.ptr, slice.len, part.ptr, part.len) != NULL);
}

km_slice km_slice_cut(km_slice *rest, char separator) {
    const char *found = rest->len > 0 ? memchr(rest->ptr, separator, rest->len) : NULL;
    km_slice before = km_slice_take(*rest, found != NULL ? (size_t)(found - rest->ptr) : rest->len);
    *rest = km_slice_skip(*rest, before.len + 1);
    return before;
}

km_slice km_slice_after_last(km_slice text, char separator) {
    size_t start = text.len;
    while (start > 0 && text.ptr[start - 1] != separator)
        start--;
    return km_slice_skip(text, start);
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

km_slice km_slice_trim(km_slice slice) {
    while (slice.len > 0 && is_blank(slice.ptr[0]))
        slice = km_slice_skip(slice, 1);
    while (slice.len > 0 && is_blank(slice.ptr[slice.len - 1]))
        slice.len--;
    return slice;
}

km_slice km_slice_word(km_slice *rest) {
    km_slice text = km_slice_trim(*rest);
    size_t len = 0;
    while (len < text.len && !is_blank(text.ptr[len]))
        len++;
    *rest = km_slice_skip(text, len);
    return km_slice_take(text, len);
}

bool km_slice_number(km_slice digits, uint64_t max, uint64_t *out) {
    uint64_t number = 0;
    for (size_t i = 0; i < digits.len; i++) {
        char c = digits.ptr[i];
        if (c < '0' || c > '9' || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, c - '0', &number))
            return false;
    }
    if (digits.len == 0 || number > max)
        return false;
    *out = number;
    return true;
}

km_slice km_slice_of_number(uint64_t number, km_digits *room) {
    size_t first = sizeof room->bytes;
    do {
        room->bytes[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    return (km_slice){room->bytes + first, sizeof room->bytes - first};
}

char *km_slice_dup(km_slice slice) {
    char *copy = km_alloc(slice.len + 1);
    if (slice.len > 0)
        memcpy(copy, slice.ptr, slice.len);
    return copy;
}

bool km_slice_has_word(km_slice words, km_slice word) {
    for (km_slice next = km_slice_word(&words); next.len > 0; next = km_slice_word(&words))
        if (km_slice_eq(next, word))
            return true;
    return false;
}
