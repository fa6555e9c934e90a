/* Finds real keys in text, plain or in base64. Whoever can choose the text and time the search learns
 * nothing of a key by it, short of guessing 16 of its random bytes at once. */
#pragma once

#include "proxy/secrets/secret.h"

typedef struct km_needles km_needles;

enum { KM_NOT_BASE64 = -1 };

/* One spelling of a key. */
typedef struct {
    km_slice text; /* in base64, the characters that depend on the key alone */
    const char *name;
    km_slice fake;
    size_t key_len;
    int alignment; /* how many bytes of its first base64 group precede the key */
    bool is_url_safe;
} km_needle;

typedef void km_needle_found_fn(void *owner, const km_needle *needle, size_t start);

km_needles *km_needles_new(void);
/* Borrows `name` and `fake`. Seal the set after the last one. */
void km_needles_add(km_needles *needles, const char *name, const km_secret *real, km_slice fake);
void km_needles_seal(km_needles *needles);
void km_needles_free(km_needles *needles);

/* Reports every occurrence at least once, in no particular order. */
void km_needles_search(const km_needles *needles, km_slice text, km_needle_found_fn *on_found, void *owner);
/* No text shorter than this holds a key. */
size_t km_needles_shortest(const km_needles *needles);
/* No spelling of a key is longer than this. */
size_t km_needles_reach(const km_needles *needles);
/* How many of the last bytes could be the start of a key in any spelling, escapes included. That depends on
 * the keys' lengths and on whether they are all of the usual characters, but not on their values. */
size_t km_needles_doubtful_tail(const km_needles *needles, km_slice text);
/* Whether each fake can be spelt as long as its key, however an origin is likely to escape that. */
bool km_needles_keep_length(const km_needles *needles);
