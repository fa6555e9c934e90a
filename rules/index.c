#include "rules/index.h"

/* These expand inside km_index_put, whose `arena` they use. */
#define uthash_malloc(size) km_arena_alloc(arena, 1, size)
#define uthash_free(memory, size) ((void)0)
#define HASH_FUNCTION HASH_FNV
#include <uthash.h>

struct km_index_entry {
    const void *value;
    UT_hash_handle hh;
};

static struct km_index_entry *find(const km_index *index, km_slice name) {
    struct km_index_entry *entry = NULL;
    HASH_FIND(hh, index->entries, name.ptr, (unsigned)name.len, entry);
    return entry;
}

void *km_index_get(const km_index *index, km_slice name) {
    const struct km_index_entry *entry = find(index, name);
    return entry != NULL ? (void *)entry->value : NULL;
}

void km_index_put(km_index *index, km_arena *arena, km_slice name, const void *value) {
    struct km_index_entry *entry = find(index, name);
    if (entry == NULL) {
        entry = KM_ARENA_NEW(arena, struct km_index_entry);
        HASH_ADD_KEYPTR(hh, index->entries, name.ptr, (unsigned)name.len, entry);
    }
    entry->value = value;
}
