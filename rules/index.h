/* A table from names to pointers, held in an arena. All zeroes is an empty one. */
#pragma once

#include "base/spelling.h"
#include "rules/arena.h"

typedef struct {
    struct km_index_entry *entries;
} km_index;

/* NULL if the name is not there. Any number of threads may look up at once. */
void *km_index_get(const km_index *index, km_slice name);
/* For a name that is not there. */
km_hint km_index_hint(const km_index *index, km_slice typed);
/* Adds or replaces. The name is not copied. */
void km_index_put(km_index *index, km_arena *arena, km_slice name, const void *value);
