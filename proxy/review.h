/* Brings a live run under a reloaded policy. */
#pragma once

#include "proxy/run.h"

/* The run gets the rules of its worker's edition, and what they no longer allow is cut. If its task is gone,
 * or its caller may no longer use it, it is ended. */
void km_run_review(km_run *run);
/* For a run that has just started, with a plan from before a reload. */
void km_run_record_early_reload(km_run *run);
/* May this request have the key, by the secret as it was at launch and as it is in force? */
void km_run_decide_secret(const km_run *run, const km_secret_spec *secret, const km_request_facts *request,
                          km_verdict *out);
