#include "proxy/wire/field_store.h"

static km_fields stored_fields(const km_field_store *store) {
    return (km_fields){(km_field *)(void *)store->fields.data,
                       km_buffer_len(&store->fields) / sizeof(km_field)};
}

bool km_field_store_end_field(km_field_store *store) {
    if (stored_fields(store).count == KM_HEAD_MAX_FIELDS)
        return false;
    size_t end = km_buffer_len(&store->text);
    km_field *field = (km_field *)(void *)km_buffer_reserve(&store->fields, sizeof *field);
    *field =
        (km_field){.name.len = store->value_start - store->name_start, .value.len = end - store->value_start};
    km_buffer_commit(&store->fields, sizeof *field);
    store->name_start = store->value_start = end;
    return true;
}

bool km_field_store_add_field(km_field_store *store, km_slice name, km_slice value) {
    km_field_store_add(store, name);
    km_field_store_end_name(store);
    km_field_store_add(store, value);
    return km_field_store_end_field(store);
}

km_fields km_field_store_finish(km_field_store *store) {
    km_fields fields = stored_fields(store);
    km_slice rest = km_buffer_slice(&store->text);
    for (size_t i = 0; i < fields.count; i++) {
        km_field *field = &fields.items[i];
        size_t len = field->name.len + field->value.len;
        field->value = km_slice_trim(km_slice_skip(km_slice_take(rest, len), field->name.len));
        field->name = km_slice_take(rest, field->name.len);
        rest = km_slice_skip(rest, len);
    }
    return fields;
}

void km_field_store_clear(km_field_store *store) {
    if (km_field_store_bytes(store) > KM_KIB(4))
        km_field_store_drop(store);
    km_buffer_clear(&store->text);
    km_buffer_clear(&store->fields);
    store->name_start = store->value_start = 0;
}

void km_field_store_drop(km_field_store *store) {
    km_buffer_drop(&store->text);
    km_buffer_drop(&store->fields);
    *store = (km_field_store){0};
}
