/* Under `serve`, the server's own run, on worker 0. It has no rules and no sandbox. Its chain takes the
 * records that belong to no other run, and its share pays for connections whose run is not known yet. */
#pragma once

#include "proxy/fleet.h"
#include "proxy/run.h"

/* No policy can have a task of this name. */
#define KM_HOUSE_TASK "(serve)"

/* Before worker 0's loop runs. It writes the first record, with the server's arguments. */
KM_RESULT km_house_open(km_fleet *fleet, const km_strings *argv, km_error *err);
/* On worker 0, once every resident has left. */
void km_house_close(km_fleet *fleet);

/* These two only on worker 0. NULL in a lone run. */
km_run *km_house_run(const km_fleet *fleet);
/* Begins a decision's record, to be given its fields and km_run_commit. Anyone who can connect can cause one,
 * so past a rate this gives NULL, and the refusal is only counted, in `skipped` of a later record. */
km_run *km_house_begin_refusal(const km_fleet *fleet, const char *kind, const km_verdict *verdict);

/* From any worker: puts on record that a control request was refused. `task` may be NULL. */
void km_house_note_refusal(km_worker *worker, const km_caller *caller, const char *op, const char *task,
                           const km_error *why);
