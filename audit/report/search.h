/* Takes a log's entries one by one, and gives those that a filter wants to a view. */
#pragma once

#include "audit/report/filter.h"
#include "audit/report/glance.h"
#include "audit/report/view.h"

/* Set the first three, and call km_search_begin. The filter may be changed between entries. */
typedef struct {
    km_filter filter;
    km_view *view;
    FILE *complaints; /* about damaged lines, or NULL */
    bool parses_all;  /* for tests: the result must be the same, only slower */
    km_coverage coverage;
    km_passages *passages;
    km_glancer *glancer;
    km_buffer refused_run; /* with `refused_req`, the latest match that was a refusal */
    uint64_t refused_req;
} km_search;

void km_search_begin(km_search *search);
/* `entry` has only been split off by `reader`. */
void km_search_take(km_search *search, km_log_reader *reader, const char *path, km_log_entry *entry);
/* Finishes the view. `coverage` is then complete. */
void km_search_finish(km_search *search);

/* Finds the run that started last, of those in some entries. A server's own chain is no run. All zeroes is
 * ready. */
typedef struct {
    km_buffer run; /* empty if there is none */
    uint64_t time_ms;
    bool has_start; /* if no run has, the latest is the one with the latest record */
    km_glancer *glancer;
} km_latest;

void km_latest_take(km_latest *latest, km_log_reader *reader, km_log_entry *entry);
void km_latest_drop(km_latest *latest);
