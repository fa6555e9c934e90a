/* Whether a caller may begin a run, or get a token for one. */
#pragma once

#include "proxy/caller.h"
#include "proxy/worker.h"

/* To one who may not use it, a task is no different from one that doesn't exist. */
KM_RESULT km_check_user(const km_worker *worker, const km_caller *caller, const char *task, km_error *err);
/* That, and whether the server takes new runs. A refused caller is put on record, with `op`. */
KM_RESULT km_run_admit(km_worker *worker, const km_caller *caller, const char *op, const char *task,
                       km_error *err);
