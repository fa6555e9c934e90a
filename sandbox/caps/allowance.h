/* The caps that are in force for one run: those that it names, defaults for others, and those left out. */
#pragma once

#include "sandbox/caps/cage.h"
#include "sandbox/plan.h"

typedef enum { KM_UNCAPPED, KM_CAP_BY_DEFAULT, KM_CAP_AS_NAMED } km_cap_source;

/* What `best_effort` let the launch do without: a cap, a signal of the monitor, or "freeze". */
typedef struct {
    const char *name;
    uint64_t amount;
    char *reason;
} km_omission;

typedef struct {
    km_cap_source sources[KM_CAP_DISK + 1];
    uint64_t amounts[KM_CAP_DISK + 1];
    uint64_t process_rlimit; /* in place of the pids controller, or 0 */
    km_omission omissions[KM_CAP_COUNT + KM_SIGNAL_COUNT + 1];
    size_t omission_count;
} km_allowance;

/* Sets the cage's limits. Fails, with the cause and the fix, if the plan needs what the cage can't do. */
KM_RESULT km_allowance_grant(const km_plan *plan, const km_cage *cage, km_allowance *out, km_error *err);
void km_allowance_add_controls(const km_allowance *allowance, km_strings *controls);
void km_allowance_drop(km_allowance *allowance);
