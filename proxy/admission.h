/* Whether a caller may begin a run, or get a token for one. */
#pragma once

#include "proxy/run.h"

/* To one who may not use it, a task is no different from one that doesn't exist. */
KM_RESULT km_check_user(const km_worker *worker, const km_caller *caller, const char *task, km_error *err);
/* That, and whether the server takes new runs. A refused caller is put on record, with `op`. */
KM_RESULT km_run_admit(km_worker *worker, const km_caller *caller, const char *op, const char *task,
                       km_error *err);

/* Gives a new run its share of the worker and of the server, or nothing. A refusal is put on record. */
KM_RESULT km_run_take_shares(km_run *run, km_worker *worker, const km_run_subject *subject, km_error *err);
void km_run_return_shares(km_run *run);
