/* Finds fakes in a request's credential headers, and puts the real keys in their place. */
#pragma once

#include "proxy/secrets/keyring.h"
#include "proxy/wire/http.h"

enum { KM_SWAP_MAX_CREDENTIALS = 8 };

/* The fakes that a request presents as credentials. */
typedef struct {
    const km_key *keys[2 * KM_SWAP_MAX_CREDENTIALS]; /* each once; a Basic credential may hold two */
    size_t key_count;
    uint16_t field_indexes[KM_SWAP_MAX_CREDENTIALS];
    size_t field_count;
} km_swap;

/* Fields that hold real keys. */
typedef struct {
    km_field fields[KM_HEAD_MAX_FIELDS];
    km_buffer values;
} km_swapped;

/* Fails if more fields hold fakes than any client has need of. */
KM_RESULT km_swap_find(const km_keyring *keyring, km_fields fields, km_swap *out, km_error *err);
/* Call only when every key of `swap` may go where the request goes. The result lives in `space`, whose
 * `values` start empty and are to be dropped as soon as it is sent. */
km_fields km_swap_apply(const km_keyring *keyring, const km_swap *swap, km_fields fields, km_swapped *space);
