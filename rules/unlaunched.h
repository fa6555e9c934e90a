/* What a task loses when no launcher of keymoat's holds its processes, as with `attach` and `token`. */
#pragma once

#include "rules/policy.h"

/* A cap, a measured signal or the action `freeze` that `caps.best_effort` lets a run go without. */
typedef struct {
    const char *name;
    uint64_t limit; /* of a cap; otherwise 0 */
} km_skipped_control;

typedef struct {
    km_skipped_control items[KM_CAP_COUNT + KM_SIGNAL_COUNT + 1];
    size_t count;
} km_skipped_controls;

#define KM_SKIPPED_REASON "only a sandbox of 'keymoat run' can be held to it"

/* Fails with KM_E_USAGE, naming each control of the task that only a launcher can apply. `way` is "attach" or
 * "a token". `skipped` may be NULL. Where `freeze` is skipped, only traffic is held. */
KM_RESULT km_task_check_unlaunched(const km_task *task, const char *way, km_skipped_controls *skipped,
                                   km_error *err);
