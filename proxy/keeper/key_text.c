#include "proxy/keeper/key_text.h"

#include "base/text.h"
#include "proxy/keeper/dotenv.h"
#include "proxy/keeper/encoding.h"
#include "proxy/keeper/json_text.h"

/* The last one counts, as in a shell. */
static bool find_variable(km_slice text, const char *name, km_dotenv_entry *out) {
    bool is_found = false;
    for (km_dotenv_entry entry; km_dotenv_next(&text, &entry);)
        if (km_slice_eq(entry.name, km_slice_of(name))) {
            *out = entry;
            is_found = true;
        }
    return is_found;
}

static KM_RESULT get_variable(km_slice text, const char *name, km_buffer *value, km_error *err) {
    km_dotenv_entry entry;
    if (find_variable(text, name, &entry) && km_failed(km_dotenv_value(&entry, value, err)))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "%s %s", name, err->reason);
    return KM_OK;
}

static KM_RESULT get_member(km_slice text, const char *pointer, bool is_key, km_buffer *value,
                            km_error *err) {
    km_slice written = km_json_text_find(text, km_slice_of(pointer));
    if (written.len == 0 || km_slice_eq(written, KM_SLICE("null")))
        return KM_OK;
    if (written.ptr[0] == '"')
        km_json_text_decode(written, value);
    else if (!is_key && written.ptr[0] >= '0' && written.ptr[0] <= '9')
        km_buffer_add(value, written);
    else
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "%s is not a string", pointer);
    return KM_OK;
}

static KM_RESULT read_item(const km_source *source, km_slice text, size_t index, km_secret **out,
                           km_error *err) {
    const char *item = source->items.items[index];
    KM_AUTO(km_buffer_drop) km_buffer value = {.is_sensitive = true};
    if (source->kind == KM_SOURCE_DOTENV)
        KM_TRY(get_variable(text, item, &value, err));
    else
        KM_TRY(get_member(text, item, index < source->key_count, &value, err));
    if (km_slice_trim(km_buffer_slice(&value)).len > 0 &&
        km_failed(km_secret_new(km_buffer_slice(&value), out, err)))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "%s: %s", item, err->reason);
    return KM_OK;
}

KM_RESULT km_key_text_read(const km_source *source, km_slice saved, km_reading *out, km_error *err) {
    if (source->items.count == 0)
        return km_secret_new(saved, &out->values[0], err);
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_TRY(km_encoding_decode(saved, &text, err));
    if (source->kind != KM_SOURCE_DOTENV)
        KM_TRY(km_json_text_check(km_buffer_slice(&text), err));
    for (size_t i = 0; i < source->items.count; i++)
        if (km_failed(read_item(source, km_buffer_slice(&text), i, &out->values[i], err)) &&
            i < source->named_count)
            return (km_status){err->code};
    return KM_OK;
}

/* Finds the bytes that hold the first item's value, and spells `value` to take their place. */
static KM_RESULT respell(const km_source *source, km_slice text, km_slice value, km_slice *old,
                         km_buffer *spelled, km_error *err) {
    km_dotenv_entry entry;
    *old = (km_slice){0};
    if (source->items.count == 0) {
        *old = km_slice_trim(km_without_mark(text));
        km_buffer_add(spelled, value);
    } else if (source->kind != KM_SOURCE_DOTENV) {
        KM_TRY(km_json_text_check(text, err));
        *old = km_json_text_find(text, km_slice_of(source->items.items[0]));
        km_text_add_json(spelled, value);
    } else if (find_variable(text, source->items.items[0], &entry)) {
        *old = entry.raw;
        if (!km_dotenv_spell(&entry, value, spelled))
            return km_fail(err, KM_E_SECRET_UNAVAILABLE,
                           "the new value has a quote or a backslash; put %s in double quotes",
                           source->items.items[0]);
    }
    return old->len > 0 ? KM_OK : km_fail(err, KM_E_SECRET_UNAVAILABLE, "the old value is no longer there");
}

/* A quote that another line leaves open could pair differently now. */
static KM_RESULT check_reads_back(const km_source *source, km_slice saved, km_slice value, km_error *err) {
    KM_AUTO(km_reading_drop) km_reading reading = {0};
    if (km_failed(km_key_text_read(source, saved, &reading, err)) || reading.values[0] == NULL ||
        km_secret_describe(reading.values[0]).len != value.len || !km_secret_is_in(reading.values[0], value))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE,
                       "the new value would not read back; check the file's quotes");
    return KM_OK;
}

KM_RESULT km_key_text_replace(const km_source *source, km_slice saved, km_slice value, km_buffer *out,
                              km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer decoded = {0};
    KM_AUTO(km_buffer_drop) km_buffer spelled = {.is_sensitive = true};
    KM_TRY(km_encoding_decode(saved, &decoded, err));
    km_slice text = km_buffer_slice(&decoded);
    km_slice old;
    KM_TRY(respell(source, text, value, &old, &spelled, err));
    size_t start = (size_t)(old.ptr - text.ptr);
    km_encoding encoding = km_encoding_of(saved);
    out->is_sensitive = true;
    km_encoding_encode(encoding, km_slice_take(text, start), out);
    km_encoding_encode(encoding, km_buffer_slice(&spelled), out);
    km_encoding_encode(encoding, km_slice_skip(text, start + old.len), out);
    return check_reads_back(source, km_buffer_slice(out), value, err);
}
