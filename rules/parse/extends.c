/* The entries of `tasks`. One that `extends` another is read as that one's keys and then its own. */
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

enum { MAX_BASES = 16 };

/* A small file could ask for a large base very often. */
#define MAX_EXTENDED_BYTES KM_MIB(16)

static KM_RESULT read_template(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_flag(builder, text, &builder->definition->is_template, err);
}

static KM_RESULT read_extends(km_builder *builder, km_slice text, km_error *err) {
    builder->definition->base = text;
    return km_check_label(text, "the task that 'extends' names", err);
}

KM_RESULT km_define_task(km_builder *builder, const km_node *node, km_error *err) {
    KM_TRY(km_check_label(node->key->text, "a task's name", err));
    const km_definition *earlier = km_index_get(&builder->definitions_by_name, node->key->text);
    if (earlier != NULL)
        return km_refuse_repeat("task", earlier->node, err);
    km_definition *definition = builder->definition = &builder->definitions[builder->definition_count++];
    definition->node = node;
    km_index_put(&builder->definitions_by_name, &builder->scratch, node->key->text, definition);
    KM_TRY(km_read_key(builder, node, &(km_field){"template", .text = read_template}, err));
    KM_TRY(km_read_key(builder, node, &(km_field){"extends", .text = read_extends}, err));
    km_part_of(node)->has_tasks |= !definition->is_template;
    return KM_OK;
}

static const char *name_of(const km_definition *definition) {
    return definition->node->key->text.ptr;
}

/* A task, its base, that one's base, and so on. */
typedef struct {
    const km_definition *items[1 + MAX_BASES];
    size_t count;
} lineage;

static KM_RESULT refuse_cycle(const lineage *line, size_t start, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer names = {0};
    for (size_t i = start; i < line->count; i++)
        km_buffer_format(&names, "%s extends ", name_of(line->items[i]));
    return km_fail(err, KM_E_POLICY, "'extends' goes round in a circle: %s%s", km_buffer_text(&names),
                   name_of(line->items[start]));
}

static KM_RESULT add_base(km_builder *builder, lineage *line, km_error *err) {
    const km_definition *child = line->items[line->count - 1];
    const km_definition *base = km_index_get(&builder->definitions_by_name, child->base);
    builder->at = km_node_get(child->node, "extends")->position;
    if (base == NULL)
        return km_fail(err, KM_E_POLICY, "there is no task '%.*s' to extend%s", KM_SLICE_ARGS(child->base),
                       km_index_hint(&builder->definitions_by_name, child->base).text);
    for (size_t i = 0; i < line->count; i++)
        if (line->items[i] == base)
            return refuse_cycle(line, i, err);
    if (line->count == KM_COUNT(line->items))
        return km_fail(err, KM_E_POLICY, "task %s is over the limit of %d levels of 'extends'",
                       name_of(line->items[0]), MAX_BASES);
    builder->extended_bytes += base->node->expanded_bytes;
    if (builder->extended_bytes > MAX_EXTENDED_BYTES)
        return km_fail(err, KM_E_POLICY, "the tasks take over the limit of 16 MiB from their bases in all");
    line->items[line->count++] = base;
    return KM_OK;
}

/* A template is read too, for its errors, but the policy doesn't list it. */
static KM_RESULT read_definition(km_builder *builder, km_definition *definition, km_error *err) {
    lineage line = {{definition}, 1};
    while (line.items[line.count - 1]->base.len > 0)
        KM_TRY(add_base(builder, &line, err));
    builder->definition = definition;
    (definition->is_template ? km_begin_template : km_begin_task)(builder, definition->node->key->text);
    while (line.count-- > 0)
        km_add_layer(builder, builder->draft,
                     (km_layer){line.items[line.count]->node,
                                line.count > 0 ? name_of(line.items[line.count]) : NULL});
    KM_TRY(km_read_scope(builder, err));
    KM_TRY(km_read_presets(builder, err));
    KM_TRY(km_settle_scope(builder, err));
    return km_read_tools(builder, err);
}

KM_RESULT km_read_tasks(km_builder *builder, km_error *err) {
    for (size_t i = 0; i < builder->definition_count; i++)
        KM_TRY(read_definition(builder, &builder->definitions[i], err));
    builder->layer = (km_layer){0};
    return KM_OK;
}

void km_add_layer(km_builder *builder, km_task_draft *draft, km_layer layer) {
    KM_APPEND(&builder->scratch, draft->layers, draft->layer_count, layer);
    draft->node = layer.node;
}

bool km_draft_says(const km_task_draft *draft, const char *key, const char *inner_key) {
    for (size_t i = 0; i < draft->layer_count; i++) {
        const km_node *value = km_node_get(draft->layers[i].node, key);
        if (value != NULL && (inner_key == NULL || km_node_get(value, inner_key) != NULL))
            return true;
    }
    return false;
}
