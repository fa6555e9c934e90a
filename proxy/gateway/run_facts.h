/* What is particular to a token's run: its first record, and when a new one should take its place. */
#pragma once

#include "proxy/gateway/token.h"
#include "proxy/run.h"

/* Adds `token` and `expires` to the record that is being made. */
void km_token_record(const km_token *token, km_chain *chain);
/* Commits the `run` record, and one for each control that is skipped. */
void km_run_record_token(km_run *run, const km_token *token, km_receipt *receipt);
/* Would a run that began now, under `task` of the worker's edition, have other keys, or another CA or way
 * upstream? */
bool km_run_is_outdated(const km_run *run, const km_task *task);
/* Does its policy name a threshold, whose count a new run would forget? */
bool km_run_is_monitored(const km_run *run);
