/* What must change in a text so that it holds no key, under up to two layers of escapes. */
#pragma once

#include "proxy/scrub/splice.h"

typedef struct {
    km_span span;
    km_span replacement; /* in the list's `texts` */
    const char *name;    /* of the secret */
} km_edit;

/* In order, and none overlapping. All zeroes is an empty list. */
typedef struct {
    km_edit *items;
    size_t count, capacity;
    km_buffer texts;
} km_edits;

/* With `keeps_length`, a fake gets needless escapes where that makes it as long as what it replaces. */
km_edits km_edits_find(const km_needles *needles, km_slice text, bool keeps_length);
km_slice km_edits_replacement(const km_edits *edits, const km_edit *edit);
void km_edits_drop(km_edits *edits);
