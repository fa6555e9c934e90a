#include "cli/author/proposal_shape.h"

#include "base/memory.h"
#include "cli/author/yaml_text.h"

/* A key belongs here only if it does no more than say which requests or commands a rule covers, or narrow
 * them. So a key that the policy gains later is closed to models until it is added. */
static const km_shape any_keys[] = {{0}}; /* of a request's body, which mean nothing to keymoat */
static const km_shape git[] = {{.key = "push"}, {0}};
static const km_shape registry[] = {{.key = "type"},  {.key = "path"}, {.key = "min_age"},
                                    {.key = "allow"}, {.key = "deny"}, {0}};
static const km_shape json_entry[] = {{.key = "at"}, {"where", any_keys}, {"unless", any_keys}, {0}};
static const km_shape json[] = {{"remove", json_entry}, {"refuse", json_entry}, {0}};
static const km_shape folder[] = {{.key = "under"}, {0}};
static const km_shape argument[] = {{.key = "regex"}, {.key = "under"}, {0}};

const km_shape km_host_rule_shape[] = {{.key = "host"},
                                       {.key = "ports"},
                                       {.key = "methods"},
                                       {.key = "paths"},
                                       {.key = "subdomains"},
                                       {.key = "rate"},
                                       {"git", git},
                                       {"registry", registry},
                                       {"json", json},
                                       {.key = "protocol"},
                                       {0}};
const km_shape km_command_rule_shape[] = {{"run", folder}, {"args", argument}, {.key = "escalate"}, {0}};
const km_shape km_question_shape[] = {{.key = "request"}, {.key = "body"}, {.key = "command"}, {0}};
const km_shape km_outcome_shape[] = {{.key = "expect"}, {.key = "removed"}, {0}};

bool km_shape_has(const km_shape *shape, const char *key) {
    while (shape->key != NULL && strcmp(shape->key, key) != 0)
        shape++;
    return shape->key != NULL;
}

/* These call each other only as deep as the shapes go. NOLINTBEGIN(misc-no-recursion) */
static KM_RESULT add_item(const km_shape *member, const json_t *value, km_buffer *out, km_error *err) {
    if (json_is_array(value) || (json_is_object(value) && member->members == NULL))
        return km_fail(err, KM_E_POLICY, "\"%.80s\" can't hold %s", member->key,
                       json_is_array(value) ? "a list of lists" : "an object");
    if (json_is_object(value)) {
        km_buffer_add_byte(out, '{');
        KM_TRY(km_shape_write(member->members, value, out, err));
        km_buffer_add_byte(out, '}');
    } else if (json_is_string(value)) {
        km_yaml_add_scalar(out, km_slice_of(json_string_value(value)));
    } else {
        KM_AUTO(km_free_drop) char *word = km_must(json_dumps(value, JSON_ENCODE_ANY));
        km_buffer_add_text(out, word);
    }
    return KM_OK;
}

/* `start` is where the map's inside began. */
static KM_RESULT add_member(const km_shape *member, const json_t *value, size_t start, km_buffer *out,
                            km_error *err) {
    km_buffer_add_text(out, km_buffer_len(out) > start ? ", " : "");
    km_yaml_add_scalar(out, km_slice_of(member->key));
    km_buffer_add_text(out, ": ");
    if (!json_is_array(value))
        return add_item(member, value, out, err);
    km_buffer_add_byte(out, '[');
    for (size_t i = 0; i < json_array_size(value); i++) {
        km_buffer_add_text(out, i > 0 ? ", " : "");
        KM_TRY(add_item(member, json_array_get(value, i), out, err));
    }
    km_buffer_add_byte(out, ']');
    return KM_OK;
}

KM_RESULT km_shape_pick(const km_shape *shape, const json_t *object, km_buffer *out, km_error *err) {
    size_t start = km_buffer_len(out);
    for (; shape->key != NULL; shape++) {
        const json_t *value = json_object_get(object, shape->key);
        if (value != NULL && !json_is_null(value))
            KM_TRY(add_member(shape, value, start, out, err));
    }
    return KM_OK;
}

KM_RESULT km_shape_write(const km_shape *shape, const json_t *object, km_buffer *out, km_error *err) {
    size_t start = km_buffer_len(out);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)object, key, value) {
        if (shape == any_keys)
            KM_TRY(add_member(&(km_shape){.key = key}, value, start, out, err));
        else if (!km_shape_has(shape, key))
            return km_fail(err, KM_E_POLICY, "a model can't write the key \"%.80s\" here", key);
    }
    return km_shape_pick(shape, object, out, err);
}
/* NOLINTEND(misc-no-recursion) */
