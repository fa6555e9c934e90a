/* The page's sections that need a memory of each run: alerts with what led to them, and the runs themselves.
 */
#pragma once

#include "audit/report/event.h"
#include "audit/report/sample.h"

enum { KM_REPORT_MAX_OPEN_RUNS = 1024 };

typedef struct km_open_run km_open_run;

typedef struct {
    km_open_run *open; /* oldest first */
    km_sample runs, alerts;
    uint64_t opened, set_aside;
} km_report_runs;

km_report_runs km_report_runs_make(void);
void km_report_runs_drop(km_report_runs *runs);
/* Takes each record that the filter wants, and its `row` of the table. */
void km_report_runs_show(km_report_runs *runs, const km_event *event, km_slice row);
/* Takes every record, wanted or not, after that: a filter must not make a run seem to have used less. */
void km_report_runs_note(km_report_runs *runs, const km_event *event);
/* Call it before drawing. */
void km_report_runs_finish(km_report_runs *runs);
void km_report_alerts_draw(km_buffer *out, const km_report_runs *runs);
void km_report_runs_draw(km_buffer *out, const km_report_runs *runs);
