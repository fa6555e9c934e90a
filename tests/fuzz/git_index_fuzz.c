/* Git's index: any bytes are read within bounds, and what follows the last entry changes none before it. */
#include "base/memory.h"
#include "sandbox/files/git_entries.h"
#include "tests/fuzz/fuzz.h"

typedef struct {
    km_buffer text;
    size_t count, last_at;
} listing;

static void listing_drop(listing *list) {
    km_buffer_drop(&list->text);
}

static bool on_entry(void *owner, const char *name, bool is_gitlink) {
    listing *list = owner;
    list->count++;
    list->last_at = km_buffer_len(&list->text);
    km_buffer_format(&list->text, "%d %s\n", is_gitlink, name);
    return true;
}

static void check_with(km_slice index, size_t hash_size) {
    KM_AUTO(listing_drop) listing whole = {0};
    KM_AUTO(listing_drop) listing cut = {0};
    km_git_entries_read(index, hash_size, on_entry, &whole);
    km_git_entries_read(km_slice_take(index, fuzz_seed_of(index) % (index.len + 1)), hash_size, on_entry,
                        &cut);
    REQUIRE(whole.count <= index.len / hash_size + 1);
    REQUIRE(km_slice_starts(km_buffer_slice(&whole.text),
                            km_slice_take(km_buffer_slice(&cut.text), cut.last_at)));
}

static void check(km_slice input) {
    check_with(input, 20);
    check_with(input, 32);
}

FUZZ(check)
