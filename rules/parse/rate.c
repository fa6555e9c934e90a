/* A rule's `rate`. */
#include "rules/rate.h"

#include <inttypes.h>

#include "rules/amount.h"
#include "rules/parse/values.h"

enum { MAX_COUNT = 1000000000, MIN_PERIOD_MS = 1000 };

/* A unit alone is one of it. */
static bool parse_period(km_slice text, uint64_t *out_ms) {
    KM_AUTO(km_buffer_drop) km_buffer time = {0};
    if (text.len == 1)
        km_buffer_add_byte(&time, '1');
    km_buffer_add(&time, text);
    km_error ignored;
    return !km_failed(km_amount_parse(KM_AMOUNT_TIME, "rate", km_buffer_slice(&time), out_ms, &ignored));
}

KM_RESULT km_read_rate(km_builder *builder, km_slice text, km_error *err) {
    KM_TRY(km_rule_add_condition(builder, KM_CONDITION_RATE, err));
    km_rate *rate = KM_ARENA_NEW(builder->arena, km_rate);
    km_slice period = text;
    km_slice count = km_slice_trim(km_slice_cut(&period, '/'));
    if (!km_slice_number(count, MAX_COUNT, &rate->count) ||
        !parse_period(km_slice_trim(period), &rate->period_ms))
        return km_fail(
            err, KM_E_POLICY,
            "'rate' is a number of requests per s, m, h, d or time, such as 60/m or 5/10s, not '%.*s'",
            KM_QUOTED(text));
    if (rate->count == 0)
        return km_fail(err, KM_E_POLICY, "a 'rate' can't be zero; to let nothing pass, use 'deny'");
    if (rate->period_ms < MIN_PERIOD_MS)
        return km_fail(err, KM_E_POLICY, "the time of a 'rate' is at least 1s");
    builder->rule->rate = rate;
    return KM_OK;
}

/* Not the rule's place, which changes when another is put before it. */
void km_name_rate(km_builder *builder) {
    const km_task *task = builder->draft->task;
    const km_rule *rule = builder->rule;
    km_rate *rate = (km_rate *)rule->rate;
    KM_AUTO(km_buffer_drop) km_buffer key = {0};
    km_buffer_format(&key, "%s\n%s\n%" PRIu64 " %" PRIx64 " %d%d %.*s", task->name,
                     task->tool != NULL ? task->tool : "", rate->period_ms, rule->methods,
                     rule->host.covers_itself, rule->host.covers_subdomains, KM_SLICE_ARGS(rule->host.name));
    for (size_t i = 0; i < rule->port_count; i++)
        km_buffer_format(&key, " %u", rule->ports[i]);
    for (size_t i = 0; i < rule->path_count; i++)
        km_buffer_format(&key, "\n%.*s", KM_SLICE_ARGS(rule->generous_paths[i].tokens));
    rate->key = km_slice_of(km_arena_text(builder->arena, km_buffer_slice(&key)));
}
