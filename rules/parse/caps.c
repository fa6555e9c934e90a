/* `caps`, and --cap. */
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

static KM_RESULT read_cap(km_builder *builder, km_slice text, km_error *err) {
    km_caps *caps = &builder->draft->task->caps;
    km_cap cap = 0;
    while (strcmp(builder->key, km_cap_name(cap)) != 0)
        cap++;
    caps->is_named[cap] = true;
    return km_cap_parse(cap, text, &caps->values[cap], err);
}

static KM_RESULT read_best_effort(km_builder *builder, km_slice text, km_error *err) {
    return km_parse_flag(builder, text, &builder->draft->task->caps.is_best_effort, err);
}

KM_RESULT km_read_caps(km_builder *builder, const km_node *node, km_error *err) {
    km_field fields[KM_CAP_COUNT + 1] = {[KM_CAP_COUNT] = {"best_effort", .text = read_best_effort}};
    for (km_cap cap = 0; cap < KM_CAP_COUNT; cap++)
        fields[cap] = (km_field){km_cap_name(cap), .text = read_cap};
    return km_read_fields(builder, node, "'caps'", fields, KM_COUNT(fields), err);
}

KM_RESULT km_set_cap(km_builder *builder, km_slice assignment, km_error *err) {
    km_node name = {.kind = KM_NODE_TEXT, .text = km_slice_cut(&assignment, '=')};
    km_node value = {.kind = KM_NODE_TEXT, .text = assignment, .key = &name};
    if (name.text.len == 0 || value.text.len == 0)
        return km_fail(err, KM_E_USAGE, "expected NAME=VALUE, as in memory=512M");
    return km_read_caps(builder, &(km_node){.kind = KM_NODE_MAP, .first = &value, .count = 1}, err);
}
