#include "proxy/usage.h"

#include "base/control/message.h"

static const char *const names[KM_USAGE_COUNT] = {
    [KM_USAGE_CPU_MS] = "cpu_ms",
    [KM_USAGE_MEMORY] = "memory",
    [KM_USAGE_MEMORY_PEAK] = "memory_peak",
    [KM_USAGE_PROCESSES] = "processes",
    [KM_USAGE_PROCESSES_PEAK] = "processes_peak",
    [KM_USAGE_DISK] = "disk",
};

void km_usage_read(km_usage *usage, const json_t *sample) {
    for (size_t i = 0; sample != NULL && i < KM_USAGE_COUNT; i++)
        usage->is_measured[i] = km_json_to_count(json_object_get(sample, names[i]), &usage->values[i]);
}

void km_usage_record(const km_usage *usage, km_chain *chain) {
    for (size_t i = 0; i < KM_USAGE_COUNT; i++)
        if (usage->is_measured[i])
            km_record_number(chain, names[i], usage->values[i]);
}

json_t *km_usage_describe(const km_usage *usage) {
    json_t *figures = json_object();
    for (size_t i = 0; i < KM_USAGE_COUNT; i++)
        if (usage->is_measured[i])
            json_object_set_new(figures, names[i], json_integer((json_int_t)usage->values[i]));
    return figures;
}
