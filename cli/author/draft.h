/* Adds to a policy's text, and leaves its comments and layout as they are. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

/* Set `name`, for errors, and fill `text` with YAML or JSON. A change that fails leaves it as it was. */
typedef struct {
    const char *name;
    km_buffer text;
} km_draft;

/* The keys from the top to a value, up to a NULL. Those that are missing are made. */
typedef const char *const *km_key_path;
#define KM_KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    const char *value;   /* YAML in flow style, which may span lines */
    const char *comment; /* NULL, or any text to stand above it. JSON has no place for one */
} km_draft_entry;

/* Adds to the end of a list. A lone value becomes a list and an alias a copy, but what an alias shares is
 * never changed: that is an error. */
KM_RESULT km_draft_append(km_draft *draft, km_key_path path, const km_draft_entry *entries, size_t count,
                          km_error *err);
/* Gives a value to a key that isn't there yet. */
KM_RESULT km_draft_set(km_draft *draft, km_key_path path, km_draft_entry entry, km_error *err);
bool km_draft_has(const km_draft *draft, km_key_path path);
/* Puts a line of comment at the top, unless the text is JSON. */
void km_draft_add_heading(km_draft *draft, const char *comment);
void km_draft_drop(km_draft *draft);
