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

km_hint km_index_hint(const km_index *index, km_slice typed) {
    km_guess guess = {.typed = typed};
    for (const struct km_index_entry *entry = index->entries; entry != NULL; entry = entry->hh.next)
        km_guess_offer(&guess, (km_slice){entry->hh.key, entry->hh.keylen});
    return km_guess_hint(&guess);
}

void km_index_put(km_index *index, km_arena *arena, km_slice name, const void *value) {
    struct km_index_entry *entry = find(index, name);
    if (entry == NULL) {
        entry = KM_ARENA_NEW(arena, struct km_index_entry);
        HASH_ADD_KEYPTR(hh, index->entries, name.ptr, (unsigned)name.len, entry);
    }
    entry->value = value;
}
