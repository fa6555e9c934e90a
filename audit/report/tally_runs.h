/* What a tally remembers of each run that is under way: its keys, and the rows that it has been counted in.
 */
#pragma once

#include "audit/report/tally.h"

typedef struct km_tallied_run km_tallied_run;

/* All zeroes is empty. */
typedef struct {
    km_tallied_run *table;
    bool has_lost_some;
} km_tallied_runs;

void km_tallied_runs_drop(km_tallied_runs *runs);
void km_tallied_runs_note_milestone(km_tallied_runs *runs, const km_event *event);
/* Makes it if need be. Valid until the next call. */
km_tallied_run *km_tallied_run_find(km_tallied_runs *runs, km_slice id);
/* True only the first time for each row of a table, the overflow row included. */
bool km_tallied_run_enters(km_tallied_run *run, km_tally_table table, size_t row);
/* Of the keys that a secret may have had from `since_ms` on, the former first. Either may be empty. */
void km_tallied_run_fingerprints(const km_tallied_run *run, km_slice secret, uint64_t since_ms,
                                 km_slice out[2]);
