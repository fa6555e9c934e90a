#include "audit/report/ocsf_draft.h"

#include "audit/format.h"
#include "base/address.h"
#include "base/memory.h"
#include "base/text.h"

/* No true record nests this deep, and a collector may refuse an event that nests much deeper. */
enum { MAX_DEPTH = 8 };

static bool is_whole(const json_t *value) {
    double number = json_real_value(value);
    return json_is_real(value) && number >= -0x1p53 && number <= 0x1p53 &&
           number == (double)(json_int_t)number;
}

/* The reader makes every number a real, which would be printed as 443.0. */
static json_t *copy_of(json_t *value, unsigned depth) { /* NOLINT(misc-no-recursion): to MAX_DEPTH */
    if (is_whole(value))
        return km_must(json_integer((json_int_t)json_real_value(value)));
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref(value);
    if (depth == MAX_DEPTH)
        return km_must(json_string(KM_CUT_MARK));
    json_t *copy = km_must(json_is_array(value) ? json_array() : json_object()), *each = NULL;
    const char *name = NULL;
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_append_new(copy, copy_of(json_array_get(value, i), depth + 1));
    json_object_foreach(value, name, each) {
        json_object_set_new_nocheck(copy, name, copy_of(each, depth + 1));
    }
    return copy;
}

km_ocsf_draft km_ocsf_draft_begin(const km_event *record) {
    return (km_ocsf_draft){
        .record = record, .event = km_must(json_object()), .rest = copy_of((json_t *)record->object, 0)};
}

json_t *km_ocsf_draft_finish(km_ocsf_draft *draft) {
    km_ocsf_put(draft, "unmapped", draft->rest);
    return draft->event;
}

bool km_ocsf_put(km_ocsf_draft *draft, const char *path, json_t *value) {
    if (value == NULL)
        return false;
    json_t *object = draft->event;
    for (const char *dot; (dot = strchr(path, '.')) != NULL; path = dot + 1) {
        size_t len = (size_t)(dot - path);
        if (json_object_getn(object, path, len) == NULL)
            json_object_setn_new_nocheck(object, path, len, km_must(json_object()));
        object = json_object_getn(object, path, len);
    }
    json_object_set_new_nocheck(object, path, value);
    return true;
}

void km_ocsf_put_enum(km_ocsf_draft *draft, const char *path, unsigned id, const char *caption) {
    KM_AUTO(km_free_drop) char *id_path = km_format("%s_id", path);
    km_ocsf_put(draft, id_path, json_integer(id));
    km_ocsf_put(draft, path, json_string(caption));
}

bool km_ocsf_has(const km_ocsf_draft *draft, const char *attribute) {
    return json_object_get(draft->event, attribute) != NULL;
}

void km_ocsf_discard(km_ocsf_draft *draft, const char *field) {
    json_object_del(draft->rest, field);
}

static json_t *take_as(km_ocsf_draft *draft, const char *field, json_t *value) {
    if (value != NULL)
        km_ocsf_discard(draft, field);
    return value;
}

json_t *km_ocsf_take_text(km_ocsf_draft *draft, const char *field) {
    return take_as(draft, field, km_ocsf_text(km_event_text(draft->record, field)));
}

json_t *km_ocsf_take_count(km_ocsf_draft *draft, const char *field, uint64_t max) {
    const json_t *value = km_event_field(draft->record, field);
    double number = json_real_value(value);
    bool fits = is_whole(value) && number >= 0 && number <= (double)max;
    return take_as(draft, field, fits ? json_integer((json_int_t)number) : NULL);
}

json_t *km_ocsf_take_address(km_ocsf_draft *draft, const char *field) {
    return take_as(draft, field, km_ocsf_address(km_event_text(draft->record, field)));
}

json_t *km_ocsf_text(km_slice text) {
    while (text.len > 0 && !km_text_is_utf8(text))
        text.len--;
    return text.len > 0 ? json_stringn_nocheck(text.ptr, text.len) : NULL;
}

json_t *km_ocsf_address(km_slice text) {
    km_address address;
    return km_address_parse(text, &address) ? json_string(km_address_format(&address).text) : NULL;
}
