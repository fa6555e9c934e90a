/* Writes a run's records. Between beginning and committing one, add its fields to `run->chain`. */
#pragma once

#include "proxy/run.h"

#define KM_DEFAULT_LOG_CAP ((uint64_t)1 << 30)

void km_run_record(km_run *run, const char *kind);
/* Begins with the verdict's fields. */
void km_run_record_decision(km_run *run, const char *kind, const km_verdict *verdict);
void km_run_record_target(km_run *run, const km_host *host, uint16_t port);
/* Also adds the bytes to the run's totals. `aborted` is the cause, or NULL for an orderly end. */
void km_run_record_transfer(km_run *run, uint64_t sent, uint64_t received, uint64_t started_ms,
                            const char *aborted);
/* Begins with the fields of every alert, which the `notify` hook gets too. */
void km_run_record_alert(km_run *run, const char *signal, const char *action, const char *reason);
/* A whole `cap` record, committed. */
void km_run_record_cap(km_run *run, const char *cap, uint64_t limit, const char *action, const char *reason);
/* `receipt` is NULL if no action waits on the record. */
void km_run_commit(km_run *run, km_receipt *receipt);
/* Appends it before returning, for what is rare and can't wait. False if it is not in the log. */
bool km_run_commit_now(km_run *run);

#define KM_UNRECORDED_REASON "the audit log cannot be written"

/* May the action go ahead? If not, the user is told, once. */
bool km_run_is_recorded(km_run *run, const km_receipt *receipt);
/* A launcher has a little room past the log cap for what it finds as it ends the run, and no more. */
bool km_run_may_log_reports(const km_run *run);
/* Counts a refusal for the run's totals, its summary and the monitor, which may commit an alert. */
void km_run_count_denial(km_run *run, const km_denial *denial);
