/* A run's first and last records, and the check that stands before the first. */
#pragma once

#include "proxy/run.h"

/* Reads the launcher's `start`, refuses a command that holds a real key, and commits the `run` record. */
KM_RESULT km_milestone_start(km_run *run, const json_t *request, km_receipt *receipt, km_error *err);
/* Adds `keys`, the fingerprints, to a `run` record. */
void km_milestone_add_keys(km_run *run);
/* Adds `caps`, those of the proxy's own that are named, to a `run` or `reload` record. */
void km_milestone_add_caps(km_run *run);
/* Commits the whole chain of a run that is denied for want of a tool's scope. */
void km_milestone_no_scope(km_run *run, const char *tool, const km_error *why, km_receipt *receipt);
/* The run must have stopped. A `status` below 0 is left out. `receipt` may be NULL. */
void km_milestone_exit(km_run *run, int status, const char *cause, km_receipt *receipt);
/* The first record of a run whose command will never start. */
void km_milestone_bare_start(km_run *run);
