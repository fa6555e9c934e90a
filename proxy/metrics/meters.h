/* One worker's counters. They are plain numbers, which a scrape sums up in a round. */
#pragma once

#include <uthash.h>

#include "rules/decide.h"
#include "rules/monitor.h"

/* Each list of names ends in "other", so that no label holds a word that isn't keymoat's own. */
enum { KM_DECISION_KINDS = 11, KM_ALERT_SIGNALS = KM_SIGNAL_COUNT + 6 };
enum { KM_DECISIONS = KM_ESCALATE + 1, KM_STATUS_CLASSES = 6, KM_LATENCY_BOUNDS = 14 };

extern const uint64_t km_latency_bounds_ms[KM_LATENCY_BOUNDS];
const char *km_decision_kind_name(size_t index);
const char *km_alert_signal_name(size_t index);

/* It holds nothing but uint64_t. */
typedef struct {
    uint64_t decisions[KM_DECISION_KINDS][KM_DECISIONS][KM_CODE_COUNT];
    uint64_t alerts[KM_ALERT_SIGNALS];
    uint64_t responses[KM_STATUS_CLASSES];     /* by the first digit; 0 is for no response */
    uint64_t latencies[KM_LATENCY_BOUNDS + 1]; /* each in its lowest bucket only */
    uint64_t latency_ms, sent, received, runs_opened;
} km_counts;

/* What a task's runs hold at the moment. Only a scrape fills it in. */
typedef struct {
    uint64_t runs[3]; /* by km_run_kind */
    uint64_t frozen, pending, client_sockets, upstream_sockets, memory;
} km_levels;

typedef struct km_task_meters {
    char *task;
    km_counts counts;
    km_levels levels;
    UT_hash_handle hh;
} km_task_meters;

/* All zeroes is an empty set. A task stays once it has had a run, so that no counter goes back. */
typedef struct {
    km_task_meters *tasks;
} km_meters;

/* Valid until the set is dropped, so a run looks its task up only once. */
km_task_meters *km_meters_of(km_meters *meters, const char *task);
void km_meters_add(km_meters *sum, const km_meters *part);
void km_meters_drop(km_meters *meters);

void km_count_decision(km_counts *counts, const char *kind, const km_verdict *verdict);
void km_count_alert(km_counts *counts, const char *signal);
/* `status` is 0 if none came. */
void km_count_response(km_counts *counts, unsigned status, uint64_t ms);
