/* The end of a run: on record, in the summary and in the file for a harness. */
#pragma once

#include "sandbox/supervisor.h"

/* Takes over `usage`, which may be NULL. Returns the exit status of `run`. */
int km_ending_report(km_proxy_link *proxy, km_outcome outcome, json_t *usage, bool is_quiet);
