/* Collects the fields of a head as they arrive in pieces, within the limits. All zeroes is an empty one. */
#pragma once

#include "base/buffer.h"
#include "proxy/wire/http.h"

typedef struct {
    km_buffer text;   /* names and values, end to end */
    km_buffer fields; /* km_field values, which hold only lengths until they are finished */
    size_t name_start, value_start;
} km_field_store;

/* Add the name's pieces, end the name, add the value's pieces, end the field. */
static inline void km_field_store_add(km_field_store *store, km_slice piece) {
    store->text.is_sensitive = true; /* an origin may echo a key */
    km_buffer_add(&store->text, piece);
}

static inline void km_field_store_end_name(km_field_store *store) {
    store->value_start = km_buffer_len(&store->text);
}

/* False when there are too many. */
bool km_field_store_end_field(km_field_store *store);
/* All of that at once. */
bool km_field_store_add_field(km_field_store *store, km_slice name, km_slice value);
/* Call once, after the last field. Values are trimmed. Valid until the store is cleared. */
km_fields km_field_store_finish(km_field_store *store);

static inline size_t km_field_store_bytes(const km_field_store *store) {
    return store->text.capacity + store->fields.capacity;
}

/* Keeps a little memory for the next head. */
void km_field_store_clear(km_field_store *store);
void km_field_store_drop(km_field_store *store);
