/* Finds the fakes that a request presents as credentials, and puts the real keys in their place. */
#pragma once

#include "proxy/secrets/keyring.h"
#include "proxy/wire/http.h"

enum { KM_SWAP_MAX_CREDENTIALS = 8 };

typedef struct {
    const km_key *keys[2 * KM_SWAP_MAX_CREDENTIALS]; /* each once; a Basic credential may hold two */
    size_t key_count;
    const km_key *aws_key; /* one of those, or NULL. It is never swapped, but may be signed for */
    size_t place_count;
    uint16_t field_indexes[KM_SWAP_MAX_CREDENTIALS];
    size_t field_count;
    bool is_in_query;
} km_swap;

/* Room for what holds real keys. The buffers start from all zeroes. */
typedef struct {
    km_field fields[KM_HEAD_MAX_FIELDS];
    km_buffer values, target;
} km_swapped;

/* Fails if more places hold fakes than any client has need of. */
KM_RESULT km_swap_find(const km_keyring *keyring, const km_head *request, km_swap *out, km_error *err);
/* Call only when every key of `swap` may go where the request goes. `request` is a copy of the one that was
 * searched. Its fields and target then live in `space`, which is to be dropped as soon as it is sent. */
void km_swap_apply(const km_keyring *keyring, const km_swap *swap, km_head *request, km_swapped *space);
void km_swapped_drop(km_swapped *space);
