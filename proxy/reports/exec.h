/* Decides an exec, puts it on record, and has it approved if a rule escalates it. */
#pragma once

#include "proxy/approvals/approval.h"

typedef struct km_exec_case km_exec_case;

/* Commits the record, for which the caller then awaits `receipt`. If the exec is held, the receipt's job runs
 * once more, when the outcome is on record. */
KM_RESULT km_exec_case_open(km_run *run, const json_t *report, km_receipt *receipt, km_exec_case **out,
                            km_error *err);
/* The id of the approval that it waits for, or NULL. */
const char *km_exec_case_awaits(const km_exec_case *exec);
/* Adds the decision to the reply, once. */
void km_exec_case_answer(km_exec_case *exec, json_t *reply);
/* Also for NULL. An approval that is still pending is withdrawn for this reason. */
void km_exec_case_free(km_exec_case *exec, const char *why);
