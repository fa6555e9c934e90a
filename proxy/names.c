#include "proxy/names.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/memory.h"
#include "rules/decide.h"

/* Denied names are told apart only for the log's sake, so they may not crowd out the allowed ones. */
enum { MAX_NAMES = 16384, DENIED_FRACTION = 16, SHARED_OFFSET = 1, FIRST_OFFSET = 2 };

typedef struct {
    uint32_t address;
    UT_hash_handle by_name, by_address;
    char text[];
} entry;

struct km_names {
    uint32_t base;
    uint32_t count, denied_count, capacity;
    entry *by_name, *by_address;
};

km_names *km_names_new(const km_range *range) {
    km_names *names = KM_NEW(km_names);
    names->base = km_address_to_v4(&range->first);
    uint64_t size = UINT64_C(1) << (128 - range->bits);
    names->capacity = (uint32_t)KM_MIN(size - FIRST_OFFSET - 1, MAX_NAMES);
    return names;
}

void km_names_free(km_names *names) {
    entry *next = names->by_name;
    HASH_CLEAR(by_address, names->by_address);
    HASH_CLEAR(by_name, names->by_name);
    while (next != NULL) {
        entry *freed = next;
        next = freed->by_name.next;
        free(freed);
    }
    free(names);
}

km_address km_names_shared_address(const km_names *names) {
    return km_address_from_v4(names->base + SHARED_OFFSET);
}

/* A range of the user's choice may hold a metadata address, to which no connection is ever served. */
static bool has_address_left(km_names *names) {
    for (; names->count < names->capacity; names->count++) {
        km_address next = km_address_from_v4(names->base + FIRST_OFFSET + names->count);
        if (!km_address_is_metadata(&next))
            return true;
    }
    return false;
}

static entry *add(km_names *names, const km_host *host) {
    entry *added = km_alloc(sizeof(entry) + host->len + 1);
    added->address = names->base + FIRST_OFFSET + names->count++;
    memcpy(added->text, host->text, host->len);
    HASH_ADD_KEYPTR(by_name, names->by_name, added->text, host->len, added);
    HASH_ADD(by_address, names->by_address, address, sizeof added->address, added);
    return added;
}

km_address km_names_address(km_names *names, const km_host *host, bool is_allowed) {
    entry *found = NULL;
    HASH_FIND(by_name, names->by_name, host->text, host->len, found);
    if (found != NULL)
        return km_address_from_v4(found->address);
    if (!has_address_left(names) || (!is_allowed && names->denied_count >= names->capacity / DENIED_FRACTION))
        return km_names_shared_address(names);
    names->denied_count += !is_allowed;
    return km_address_from_v4(add(names, host)->address);
}

void km_names_host(const km_names *names, const km_address *address, km_host *out) {
    entry *found = NULL;
    if (km_address_is_v4(address)) {
        uint32_t number = km_address_to_v4(address);
        HASH_FIND(by_address, names->by_address, &number, sizeof number, found);
    }
    if (found == NULL || !km_host_parse(km_slice_of(found->text), out))
        km_host_from_address(address, out);
}
