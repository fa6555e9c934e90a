/* Memory that is handed out in pieces and freed at once. All zeroes is an empty arena. */
#pragma once

#include "base/macros.h"
#include "base/strings.h"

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
char *km_arena_format(km_arena *arena, const char *format, ...) KM_PRINTF(2, 3);

/* Returns the array with `item` after its `count` items. It must have been built by this function alone. */
void *km_arena_append(km_arena *arena, const void *items, size_t count, const void *item, size_t size);
#define KM_APPEND(arena, items, count, item)                                                                 \
    ((items) = km_arena_append(arena, items, count, 1 ? &(item) : (items), sizeof(__typeof__(item))),        \
     (count)++)
/* For a list that lives in the arena and is never dropped. The text is not copied. */
void km_arena_add_string(km_arena *arena, km_strings *list, const char *text);

void km_arena_drop(km_arena *arena);
