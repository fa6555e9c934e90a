/* `monitor`. */
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

static km_threshold *current(const km_builder *builder) {
    return &builder->draft->task->monitor[builder->signal];
}

static KM_RESULT read_over(km_builder *builder, km_slice text, km_error *err) {
    return km_amount_parse(km_signal_kind(builder->signal), builder->key, text, &current(builder)->over, err);
}

static KM_RESULT read_within(km_builder *builder, km_slice text, km_error *err) {
    KM_TRY(km_amount_parse(KM_AMOUNT_TIME, builder->key, text, &current(builder)->within_ms, err));
    if (current(builder)->within_ms == 0)
        return km_fail(err, KM_E_POLICY, "'within' can't be zero; give a time such as 10s, or leave it out");
    return KM_OK;
}

static KM_RESULT read_action(km_builder *builder, km_slice text, km_error *err) {
    const char *const names[] = {km_action_name(KM_ACTION_ALERT), km_action_name(KM_ACTION_FREEZE),
                                 km_action_name(KM_ACTION_KILL)};
    size_t index = 0;
    KM_TRY(km_parse_word(builder, text, names, KM_COUNT(names), &index, err));
    current(builder)->action = (km_action)(KM_ACTION_ALERT + index);
    return KM_OK;
}

/* Where events are counted the first can be one too many, but every run uses some memory. */
static bool needs_amount(km_signal signal) {
    return signal == KM_SIGNAL_PROCESSES || km_signal_kind(signal) != KM_AMOUNT_COUNT;
}

/* What it leaves out comes from the task's entry, if this is a tool's, but never from a default. */
static KM_RESULT read_threshold(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {
        {"over", .text = read_over}, {"within", .text = read_within}, {"action", .text = read_action}};
    const char *name = builder->key;
    for (builder->signal = 0; strcmp(name, km_signal_name(builder->signal)) != 0;)
        builder->signal++;
    if (node->kind != KM_NODE_MAP)
        return km_fail(err, KM_E_POLICY, "'%s' takes a map, as in {over: AMOUNT, within: 10s, action: kill}",
                       name);
    bool is_new = !current(builder)->is_named;
    if (is_new)
        *current(builder) = (km_threshold){.is_set = true, .is_named = true};
    KM_TRY(km_read_fields(builder, node, "a signal", fields, KM_COUNT(fields), err));
    if (is_new && needs_amount(builder->signal) && km_node_get(node, "over") == NULL)
        return km_fail(err, KM_E_POLICY, "'%s' needs the key 'over': %s", name,
                       km_amount_example(km_signal_kind(builder->signal)));
    return KM_OK;
}

KM_RESULT km_read_monitor(km_builder *builder, const km_node *node, km_error *err) {
    km_field fields[KM_SIGNAL_COUNT];
    for (km_signal signal = 0; signal < KM_SIGNAL_COUNT; signal++)
        fields[signal] = (km_field){km_signal_name(signal), .node = read_threshold};
    return km_read_fields(builder, node, "'monitor'", fields, KM_COUNT(fields), err);
}
