/* Memory that is handed out in pieces and freed at once. All zeroes is an empty arena. */
#pragma once

#include "base/slice.h"

typedef struct {
    struct km_arena_block *blocks;
    char *unused;
    size_t unused_len;
} km_arena;

/* Zeroed. */
void *km_arena_alloc(km_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
#define KM_ARENA_NEW(arena, type) ((type *)km_arena_alloc(arena, 1, sizeof(type)))
/* A NUL-terminated copy. */
char *km_arena_text(km_arena *arena, km_slice text) __attribute__((returns_nonnull));

/* Returns the array with `item` after its `count` items. It must have been built by this function alone. */
void *km_arena_append(km_arena *arena, const void *items, size_t count, const void *item, size_t size);
#define KM_APPEND(arena, items, count, item)                                                                 \
    ((items) = km_arena_append(arena, items, count, 1 ? &(item) : (items), sizeof(__typeof__(item))),        \
     (count)++)

void km_arena_drop(km_arena *arena);
