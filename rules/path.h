/* A request's path, decoded for matching, and the spellings that cannot be matched safely. */
#pragma once

#include "base/slice.h"

enum { KM_PATH_MAX = 65536 };

/* Stands for a slash that was percent-encoded: some servers split on it and some don't. No decoded path
 * holds a control character of its own. */
#define KM_ENCODED_SLASH '\1'

typedef struct {
    /* Decoded once and then, if escapes are left, until none is: as behind a chain of proxies. */
    km_slice readings[2];
    size_t reading_count;
    char space[2][KM_PATH_MAX];
} km_path;

/* Returns NULL, or what makes servers disagree about this path, as in "a dot segment".
 * `out` needs no initialising, and may borrow from `sent`. */
const char *km_path_read(km_slice sent, km_path *out);
/* Decodes into `space`, once or until no escape is left. False for an encoded control character. */
bool km_path_decode(km_slice text, bool repeats, char *space, km_slice *out);

static inline bool km_path_is_separator(char c) {
    return c == '/' || c == '\\' || c == KM_ENCODED_SLASH;
}

/* A server that has decoded one of these may take it for the end of the path. */
static inline bool km_path_may_end_at(char c) {
    return c == '?' || c == '#';
}
