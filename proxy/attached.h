/* What sets an attached run apart: no launcher holds its processes, so it has only the proxy's controls. */
#pragma once

#include "proxy/run.h"

/* Fails if `task`, with what the run's caller added to it, asks for more. */
KM_RESULT km_attached_check(const km_run *run, const km_task *task, km_error *err);
/* After the `run` record: the controls that `best_effort` lets it go without, for the log and the user. */
void km_attached_record_skipped(km_run *run);
