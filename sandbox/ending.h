/* The end of a run: on record, in the summary and in the file for a harness. */
#pragma once

#include "sandbox/result.h"
#include "sandbox/supervisor.h"

typedef struct {
    const char *run_id; /* NULL if it is unknown */
    km_outcome outcome;
    char *explanation;         /* as the user was told, or NULL */
    json_t *usage;             /* or NULL */
    json_t *summary;           /* the proxy's reply to `finish`, or NULL */
    const char *learn_command; /* or NULL */
    bool is_quiet;
} km_run_end;

/* For a run that was opened. Returns the exit status of `run`. */
int km_ending_record(km_proxy_link *proxy, km_run_end *end, km_result_file *result);
/* After that. It waits for as long as standard error is full. */
void km_ending_tell(const km_run_end *end);
/* For one that the proxy would not open. `reply` is its refusal, or NULL. */
int km_ending_refused(const json_t *reply, const km_error *why, km_result_file *result);
/* Says why, and makes that the outcome. */
void km_run_end_fail(km_run_end *end, const km_error *why);
void km_run_end_drop(km_run_end *end);
