/* Setting and reading a cage's controllers, whose files differ between cgroup v1 and v2. */
#pragma once

#include "rules/caps.h"
#include "sandbox/caps/cage.h"

#define KM_UNMEASURED UINT64_MAX

/* Each is KM_UNMEASURED if the cage lacks the controller. Init is not among the processes. */
typedef struct {
    uint64_t cpu_ms;
    uint64_t memory; /* without the cache of files, which the kernel gives up when it must */
    uint64_t memory_peak, oom_kills;
    uint64_t processes, processes_peak, refused_forks;
} km_reading;

/* Puts a cap in force, or for `cpu_time` checks that it can be counted; `wall` and `disk` need nothing.
 * `is_named` is false for a default, which holds even if swap can't be capped. */
KM_RESULT km_controllers_enforce(const km_cage *cage, km_cap cap, uint64_t amount, bool is_named,
                                 km_error *err);
km_reading km_controllers_read(const km_cage *cage);
