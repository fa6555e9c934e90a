/* What a sandbox has used of the machine, as the launcher last measured it. */
#pragma once

#include <jansson.h>

#include "audit/writer.h"

enum { KM_USAGE_RECORD_MS = 10000 };

typedef enum {
    KM_USAGE_CPU_MS,
    KM_USAGE_MEMORY,
    KM_USAGE_MEMORY_PEAK,
    KM_USAGE_PROCESSES,
    KM_USAGE_PROCESSES_PEAK,
    KM_USAGE_DISK,
    KM_USAGE_COUNT
} km_usage_figure;

/* All zeroes has nothing measured. */
typedef struct {
    bool is_measured[KM_USAGE_COUNT];
    uint64_t values[KM_USAGE_COUNT];
} km_usage;

/* Replaces all figures by those of `sample`, unless that is NULL. */
void km_usage_read(km_usage *usage, const json_t *sample);
/* Those that are measured, as a new object. */
json_t *km_usage_describe(const km_usage *usage);
/* Adds those that are measured to the record that is being made. */
void km_usage_record(const km_usage *usage, km_chain *chain);
