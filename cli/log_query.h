/* Runs the search that a command line asks for: which logs, which records, and for how long. */
#pragma once

#include "audit/report/search.h"
#include "audit/report/shelf.h"
#include "base/host.h"
#include "cli/arguments.h"

typedef struct {
    km_filter filter;
    bool wants_latest; /* only the latest run, and whatever is written from now on if it follows */
    bool follows;
    km_shelf *shelf;
    km_host host;
    char *place; /* the default folder, if that is what is read */
} km_log_query;

/* `out` starts as zeroes, and must not be moved. Without a filter it wants the latest run, if
 * `defaults_to_latest`. */
KM_RESULT km_log_query_open(const km_arguments *arguments, bool defaults_to_latest, km_log_query *out,
                            km_error *err);
/* Gives the matching records to the view and finishes it, says on standard error what was covered, and
 * returns the exit status. */
int km_log_query_run(km_log_query *query, km_view *view);
void km_log_query_drop(km_log_query *query);
