/* A rule's `json`. */
#include "base/text.h"
#include "rules/json/rule.h"
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

typedef struct km_json_draft {
    km_json_rule *rule;
    km_json_entry entry;
    km_json_selector selector;
    km_json_test test;
    km_buffer text; /* the entry's */
} km_json_draft;

static KM_RESULT check_length(km_slice text, km_error *err) {
    if (text.len > KM_JSON_MAX_PATTERN_BYTES)
        return km_fail(err, KM_E_POLICY, "a key or a pattern under 'json' may have at most %d bytes",
                       KM_JSON_MAX_PATTERN_BYTES);
    return KM_OK;
}

static KM_RESULT unescape_step(km_slice step, km_buffer *out, km_error *err) {
    for (size_t i = 0; i < step.len; i++) {
        char c = step.ptr[i];
        if (c == '~' && (++i == step.len || (step.ptr[i] != '0' && step.ptr[i] != '1')))
            return km_fail(err, KM_E_POLICY, "in a pointer, write ~0 for a ~ and ~1 for a / in a key");
        km_buffer_add(out, c == '~' && step.ptr[i] == '1' ? KM_SLICE("/") : (km_slice){&c, 1});
    }
    return check_length(km_buffer_slice(out), err);
}

static KM_RESULT check_step(km_slice step, km_error *err) {
    uint64_t index = 0;
    if (step.len == 0)
        return km_fail(err, KM_E_POLICY, "this pointer has an empty step; take out a /");
    if (km_slice_number(step, UINT32_MAX, &index) || km_slice_contains(step, KM_SLICE("[*]")))
        return km_fail(err, KM_E_POLICY,
                       "write /* for a list's items, as in /tools/*; a pointer can't pick one by its place, "
                       "which the sandbox chooses");
    if (step.len > 2 && km_slice_contains(step, KM_SLICE("**")))
        return km_fail(err, KM_E_POLICY, "** must be a whole step of a pointer, as in /**/url");
    return KM_OK;
}

static KM_RESULT add_step(km_builder *builder, km_slice text, km_error *err) {
    km_json_selector *selector = &builder->json->selector;
    KM_AUTO(km_buffer_drop) km_buffer key = {0};
    KM_TRY(check_step(text, err));
    KM_TRY(unescape_step(text, &key, err));
    if (selector->step_count == KM_JSON_MAX_STEPS)
        return km_fail(err, KM_E_POLICY, "a pointer may have at most %d steps", KM_JSON_MAX_STEPS);
    if (km_slice_eq(text, KM_SLICE("**")))
        selector->deep_steps |= 1U << selector->step_count;
    km_json_word step = km_json_word_keep(builder->arena, km_buffer_slice(&key));
    KM_APPEND(builder->arena, selector->steps, selector->step_count, step);
    return KM_OK;
}

static KM_RESULT read_pointer(km_builder *builder, km_slice text, km_error *err) {
    if (text.ptr[0] != '/')
        return km_fail(err, KM_E_POLICY, "'%.*s' is no pointer; one starts with /, as in /tools/*",
                       KM_QUOTED(text));
    km_slice rest = km_slice_skip(text, 1);
    for (bool has_more = rest.len > 0; has_more;) {
        has_more = km_slice_has(rest, '/');
        KM_TRY(add_step(builder, km_slice_cut(&rest, '/'), err));
    }
    km_text_add_json(&builder->json->text, text);
    return KM_OK;
}

/* Here `null` is a word like any other. */
static KM_RESULT read_pattern(km_builder *builder, const km_node *node, km_error *err) {
    km_json_draft *draft = builder->json;
    if (!km_node_is_word(node))
        return km_fail(err, KM_E_POLICY,
                       "'%.*s' takes a pattern or a list of them, or \"*\" for any value; to look deeper, "
                       "make 'at' longer",
                       KM_QUOTED(draft->test.key.exact));
    KM_TRY(check_length(node->text, err));
    km_buffer_add_text(&draft->text, draft->test.pattern_count > 0 ? " or " : " is ");
    km_text_add_json(&draft->text, node->text);
    km_json_word pattern =
        km_json_word_keep(builder->arena, node->kind == KM_NODE_EMPTY ? KM_SLICE("null") : node->text);
    KM_APPEND(builder->arena, draft->test.patterns, draft->test.pattern_count, pattern);
    return KM_OK;
}

static KM_RESULT read_test(km_builder *builder, const km_node *node, km_error *err) {
    km_json_draft *draft = builder->json;
    km_slice key = node->key->text;
    builder->at = node->key->position;
    KM_TRY(check_length(key, err));
    if (km_slice_has(key, '*') || km_slice_starts(key, KM_SLICE("/")))
        return km_fail(err, KM_E_POLICY, "'%.*s' must be a plain key; pointers and patterns go in 'at'",
                       KM_QUOTED(key));
    draft->test = (km_json_test){.key = km_json_word_keep(builder->arena, key)};
    km_text_add_json(&draft->text, key);
    const km_field patterns = {key.ptr, .node = read_pattern,
                               .flags =
                                   node->kind == KM_NODE_LIST ? KM_LIST | KM_NOT_EMPTY | KM_REQUIRED : 0};
    KM_TRY(km_read_field(builder, node, &patterns, err));
    KM_APPEND(builder->arena, draft->selector.tests, draft->selector.test_count, draft->test);
    return KM_OK;
}

static KM_RESULT read_tests(km_builder *builder, const km_node *map, km_error *err) {
    if (map->kind != KM_NODE_MAP || map->count == 0 || map->count > KM_JSON_MAX_TESTS)
        return km_fail(err, KM_E_POLICY,
                       "'%s' takes from 1 to %d keys with patterns, as in {type: \"web_*\"}", builder->key,
                       KM_JSON_MAX_TESTS);
    for (const km_node *value = map->first; value != NULL; value = value->next) {
        km_buffer_add_text(&builder->json->text, value != map->first ? " and " : "");
        KM_TRY(read_test(builder, value, err));
    }
    return KM_OK;
}

static KM_RESULT read_at(km_builder *builder, km_slice text, km_error *err) {
    km_json_draft *draft = builder->json;
    KM_TRY(read_pointer(builder, text, err));
    if (draft->entry.removes && draft->selector.step_count == 0)
        return km_fail(err, KM_E_POLICY, "the whole body can't be removed; put this entry under 'refuse'");
    draft->entry.at = km_arena_text(builder->arena, text);
    return KM_OK;
}

static KM_RESULT read_where(km_builder *builder, const km_node *node, km_error *err) {
    km_buffer_add_text(&builder->json->text, " where ");
    return read_tests(builder, node, err);
}

static void end_selector(km_builder *builder) {
    km_json_draft *draft = builder->json;
    KM_APPEND(builder->arena, draft->entry.selectors, draft->entry.selector_count, draft->selector);
    draft->selector = (km_json_selector){.leaning = KM_JSON_STRICT};
}

static KM_RESULT read_exception(km_builder *builder, const km_node *node, km_error *err) {
    km_json_draft *draft = builder->json;
    end_selector(builder);
    km_buffer_add_text(&draft->text, node->kind == KM_NODE_TEXT ? ", unless at " : ", unless ");
    if (node->kind == KM_NODE_TEXT)
        return km_read_field(builder, node, &(km_field){"unless", .text = read_pointer}, err);
    const km_json_selector *first = draft->entry.selectors;
    draft->selector.steps = first->steps;
    draft->selector.step_count = first->step_count;
    draft->selector.deep_steps = first->deep_steps;
    builder->key = "unless";
    return read_tests(builder, node, err);
}

static KM_RESULT read_entry(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {
        {"at", .text = read_at, .flags = KM_REQUIRED},
        {"where", .node = read_where},
        {"unless", .node = read_exception, .flags = KM_LIST | KM_NOT_EMPTY},
    };
    km_json_draft *draft = builder->json;
    draft->entry = (km_json_entry){.removes = strcmp(builder->key, "remove") == 0};
    draft->selector = (km_json_selector){.leaning = KM_JSON_GENEROUS};
    km_buffer_clear(&draft->text);
    km_buffer_format(&draft->text, "%s ", builder->key);
    KM_TRY(km_read_fields(builder, node, "an entry of 'remove' or 'refuse'", fields, KM_COUNT(fields), err));
    end_selector(builder);
    draft->entry.text = km_arena_text(builder->arena, km_buffer_slice(&draft->text));
    KM_APPEND(builder->arena, draft->rule->entries, draft->rule->entry_count, draft->entry);
    return KM_OK;
}

KM_RESULT km_read_json_rule(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {
        {"remove", .node = read_entry, .flags = KM_LIST},
        {"refuse", .node = read_entry, .flags = KM_LIST},
    };
    KM_TRY(km_rule_add_condition(builder, KM_CONDITION_JSON, err));
    km_json_draft *draft = builder->json = KM_ARENA_NEW(&builder->scratch, km_json_draft);
    builder->rule->json = draft->rule = KM_ARENA_NEW(builder->arena, km_json_rule);
    km_status status = km_read_fields(builder, node, "'json'", fields, KM_COUNT(fields), err);
    km_buffer_drop(&draft->text);
    if (!km_failed(status) && draft->rule->entry_count == 0)
        return km_fail(err, KM_E_POLICY, "'json' needs an entry under 'remove' or 'refuse'");
    return status;
}
