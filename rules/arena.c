#include "rules/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

enum { BLOCK_BYTES = 16384, ALIGNMENT = alignof(max_align_t) };

struct km_arena_block {
    struct km_arena_block *next;
    alignas(ALIGNMENT) char bytes[];
};

static char *add_block(km_arena *arena, size_t len) {
    struct km_arena_block *block = km_alloc(sizeof *block + len);
    block->next = arena->blocks;
    arena->blocks = block;
    return block->bytes;
}

void *km_arena_alloc(km_arena *arena, size_t count, size_t size) {
    size_t len = 0;
    if (__builtin_mul_overflow(count, size, &len) || len > SIZE_MAX / 2)
        km_out_of_memory();
    len = (KM_MAX(len, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (len > BLOCK_BYTES / 4)
        return add_block(arena, len);
    if (len > arena->unused_len) {
        arena->unused = add_block(arena, BLOCK_BYTES);
        arena->unused_len = BLOCK_BYTES;
    }
    arena->unused_len -= len;
    return arena->unused + arena->unused_len;
}

char *km_arena_text(km_arena *arena, km_slice text) {
    char *copy = km_arena_alloc(arena, text.len + 1, 1);
    if (text.len > 0)
        memcpy(copy, text.ptr, text.len);
    return copy;
}

char *km_arena_format(km_arena *arena, const char *format, ...) {
    KM_AUTO(km_free_drop) char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int len = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (len < 0)
        km_out_of_memory();
    return km_arena_text(arena, km_slice_of(text));
}

/* The capacity is not stored: it is the count, rounded up to a power of two. */
void *km_arena_append(km_arena *arena, const void *items, size_t count, const void *item, size_t size) {
    bool is_full = (count & (count - 1)) == 0;
    char *array = is_full ? km_arena_alloc(arena, KM_MAX(2 * count, 1), size) : (char *)items;
    if (is_full && count > 0)
        memcpy(array, items, count * size);
    memcpy(array + count * size, item, size);
    return array;
}

void km_arena_add_string(km_arena *arena, km_strings *list, const char *text) {
    const char *end = NULL;
    if (list->count == 0)
        list->items = km_arena_alloc(arena, 1, sizeof end);
    list->items[list->count++] = (char *)text;
    list->items = km_arena_append(arena, list->items, list->count, &end, sizeof end);
}

void km_arena_drop(km_arena *arena) {
    while (arena->blocks != NULL) {
        struct km_arena_block *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    *arena = (km_arena){0};
}
