#include "rules/parse/fields.h"

#include "base/buffer.h"
#include "base/spelling.h"
#include "rules/parse/misplaced.h"
#include "rules/parse/values.h"

static const char *kind_name(const km_node *node) {
    return node->kind == KM_NODE_MAP ? "a map" : node->kind == KM_NODE_LIST ? "a list" : "a single value";
}

static void list_keys(const km_field *fields, size_t count, km_buffer *out) {
    const char *before = "; its keys are ";
    for (size_t i = 0; i < count; i++, before = ", ")
        km_buffer_format(out, "%s%s", before, fields[i].key);
}

/* A key of another place may well be a typo of one here, as 'hosts' is in a rule. */
static void advise_on_key(km_slice key, const km_field *fields, size_t count, km_buffer *out) {
    km_guess guess = {.typed = key};
    for (size_t i = 0; i < count; i++)
        km_guess_offer(&guess, km_slice_of(fields[i].key));
    KM_AUTO(km_buffer_drop) km_buffer places = {0};
    if (!km_is_ascii(key))
        km_buffer_add_text(out,
                           "; it has a character outside ASCII, such as a no-break space or a curly quote");
    else if (km_describe_places_of_key(key, &places))
        km_buffer_format(out, "; it belongs %s%s", km_buffer_text(&places), km_guess_hint(&guess).text);
    else if (km_slice_has(key, ':'))
        km_buffer_add_text(out, "; a key's colon needs a space after it");
    else if (guess.best.len > 0)
        km_buffer_add_text(out, km_guess_hint(&guess).text);
    else
        list_keys(fields, count, out);
}

static KM_RESULT refuse_unknown(km_slice key, const char *what, const km_field *fields, size_t count,
                                km_error *err) {
    /* Inside { }, a comma in a URL's password starts a new key. */
    if (km_slice_has(key, '@'))
        return km_fail(err, KM_E_POLICY, "unknown key in %s; put a URL in quotes, after its key", what);
    KM_AUTO(km_buffer_drop) km_buffer advice = {0};
    advise_on_key(key, fields, count, &advice);
    return km_fail(err, KM_E_POLICY, "unknown key '%.*s' in %s%s", KM_QUOTED(key), what,
                   km_buffer_text(&advice));
}

static bool has_field(km_slice key, const km_field *fields, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (km_slice_eq(key, km_slice_of(fields[i].key)))
            return true;
    return false;
}

/* With too little indentation, a task's key is taken for the name of the next task. */
static KM_RESULT refuse_non_map(const km_node *node, const char *what, const km_field *fields, size_t count,
                                km_error *err) {
    if (node->key != NULL && has_field(node->key->text, fields, count))
        return km_fail(err, KM_E_POLICY, "'%.*s' stands where the name of %s belongs; indent it under one",
                       KM_QUOTED(node->key->text), what);
    return km_fail(err, KM_E_POLICY, "%s must be a map with keys such as '%s: ...', not %s", what,
                   fields[0].key, kind_name(node));
}

static KM_RESULT check_key(km_slice key, const char *what, const km_field *fields, size_t count,
                           km_error *err) {
    for (size_t i = 0; i < count; i++)
        if (km_slice_eq(key, km_slice_of(fields[i].key)))
            return KM_OK;
    return refuse_unknown(key, what, fields, count, err);
}

static bool is_bare_home(const km_node *node, const km_field *field) {
    return (field->flags & KM_PATH) != 0 && node->kind == KM_NODE_EMPTY &&
           km_slice_eq(node->text, KM_SLICE("~"));
}

/* "a, b" without brackets, or "-a" without its space. */
static bool is_list_in_one_value(const km_node *node) {
    return node->is_bare && (km_slice_has(node->text, ',') || km_slice_starts(node->text, KM_SLICE("-")));
}

static KM_RESULT read_one(km_builder *builder, const km_node *node, const km_field *field, km_error *err) {
    builder->at = (field->flags & KM_NAMED) != 0 ? node->key->position : node->position;
    builder->key = field->key;
    if (field->node != NULL)
        return field->node(builder, node, err);
    if (node->kind == KM_NODE_LIST || node->kind == KM_NODE_MAP)
        return km_fail(err, KM_E_POLICY,
                       "'%s' takes text here, not %s; quote a value that starts with [ or holds ': '",
                       field->key, kind_name(node));
    if ((node->kind == KM_NODE_EMPTY && !is_bare_home(node, field)) || node->text.len == 0)
        return km_fail(err, KM_E_POLICY, "'%s' has an empty value", field->key);
    return field->text(builder, node->text, err);
}

KM_RESULT km_read_field(km_builder *builder, const km_node *value, const km_field *field, km_error *err) {
    bool is_named = (field->flags & KM_NAMED) != 0;
    bool is_list =
        (field->flags & KM_LIST) != 0 && (value->kind == KM_NODE_LIST || value->kind == KM_NODE_EMPTY);
    builder->at = value->position;
    if (is_bare_home(value, field))
        return km_fail(err, KM_E_POLICY,
                       "to YAML a bare ~ is no value; write \"~\" for the home, or leave '%s' out",
                       field->key);
    if ((field->flags & KM_PATH) != 0 && (field->flags & KM_LIST) != 0 && is_list_in_one_value(value))
        return km_fail(
            err, KM_E_POLICY,
            "YAML reads this as one path; write a list as [a, b] or with '- ' before each item, and "
            "quote a path that is meant so");
    builder->index = 0;
    if (!is_named && !is_list)
        return read_one(builder, value, field, err);
    if (is_named && value->kind != KM_NODE_MAP && value->kind != KM_NODE_EMPTY)
        return km_fail(err, KM_E_POLICY, "'%s' takes a map of NAME: ... entries, not %s", field->key,
                       kind_name(value));
    if ((field->flags & KM_NOT_EMPTY) != 0 && value->count == 0)
        return km_fail(err, KM_E_POLICY, "'%s' is empty; give it at least one entry%s", field->key,
                       (field->flags & KM_REQUIRED) != 0 ? "" : ", or leave the key out");
    size_t index = 0;
    for (const km_node *item = value->first; item != NULL; item = item->next) {
        builder->index = index++;
        KM_TRY(read_one(builder, item, field, err));
    }
    return KM_OK;
}

KM_RESULT km_read_key(km_builder *builder, const km_node *map, const km_field *field, km_error *err) {
    const km_node *value = km_node_get(map, field->key);
    return value != NULL ? km_read_field(builder, value, field, err) : KM_OK;
}

KM_RESULT km_read_fields(km_builder *builder, const km_node *map, const char *what, const km_field *fields,
                         size_t count, km_error *err) {
    km_position start = builder->at;
    if (map->kind != KM_NODE_MAP && map->kind != KM_NODE_EMPTY)
        return refuse_non_map(map, what, fields, count, err);
    for (const km_node *value = map->first; value != NULL; value = value->next) {
        builder->at = value->key->position;
        KM_TRY(check_key(value->key->text, what, fields, count, err));
    }
    for (size_t i = 0; i < count; i++) {
        const km_node *value = km_node_get(map, fields[i].key);
        builder->at = start;
        if (value != NULL)
            KM_TRY(km_read_field(builder, value, &fields[i], err));
        else if ((fields[i].flags & KM_REQUIRED) != 0)
            return km_fail(err, KM_E_POLICY, "%s needs the key '%s'", what, fields[i].key);
    }
    builder->at = start;
    return KM_OK;
}
