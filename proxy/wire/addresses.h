/* The addresses of one host. */
#pragma once

#include "base/address.h"

enum { KM_ADDRESSES_MAX = 16 };

typedef struct {
    km_address items[KM_ADDRESSES_MAX];
    size_t count;
} km_addresses;

/* Past the limit the rest are left out: nobody would wait for so many to be tried. */
static inline void km_addresses_add(km_addresses *addresses, const km_address *address) {
    if (addresses->count < KM_ADDRESSES_MAX)
        addresses->items[addresses->count++] = *address;
}
