/* Whether a run is frozen, who may thaw it, and those who wait for its launcher to obey. */
#pragma once

#include "proxy/run.h"

typedef struct km_restraint km_restraint;

/* Embedded in its owner. It is taken off the list before either is called. */
typedef struct km_onlooker km_onlooker;
struct km_onlooker {
    /* The launcher has carried out the latest freeze or thaw. NULL for one who waits only for the end. */
    void (*on_obeyed)(km_onlooker *onlooker, bool are_processes_frozen);
    void (*on_ended)(km_onlooker *onlooker);
    km_onlooker *prev, *next;
};

km_restraint *km_restraint_new(km_run *run);
void km_restraint_free(km_restraint *restraint);

/* Holds the run's traffic at once, and tells its launcher in a job. `by` is NULL for the monitor. */
void km_restraint_freeze(km_restraint *restraint, const km_caller *by, const char *reason);
/* Commits a record, and lets the run go on only if that is written. `by` may operate the run. */
KM_RESULT km_restraint_thaw(km_restraint *restraint, const km_caller *by, km_error *err);
bool km_restraint_is_frozen(const km_restraint *restraint);
bool km_restraint_is_ending(const km_restraint *restraint);
/* "starting", "running", "frozen" or "ending". */
const char *km_restraint_state(const km_restraint *restraint);

void km_restraint_add_onlooker(km_restraint *restraint, km_onlooker *onlooker);
void km_restraint_remove_onlooker(km_restraint *restraint, km_onlooker *onlooker);
/* The launcher's report. */
void km_restraint_hear_obeyed(km_restraint *restraint, uint64_t order, bool are_processes_frozen);
/* The run's last record has been committed. */
void km_restraint_hear_end(km_restraint *restraint);

/* Writes a whole record of what an operator does, now. False if it is not in the log. */
bool km_run_record_operation(km_run *run, const char *kind, const km_caller *by);
