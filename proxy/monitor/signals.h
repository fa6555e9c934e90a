/* The monitor: it holds a run's signals against its task's thresholds, and acts when one is passed.
 *
 * These calls commit records, so none may be made while a record is open. A freeze or kill puts the run on
 * hold at once, and reaches the launcher before any reply of the same turn. */
#pragma once

#include "proxy/run.h"

typedef struct km_signals km_signals;

km_signals *km_signals_new(km_run *run);
/* After a reload: a signal whose threshold has changed is counted afresh. */
void km_signals_follow_task(km_signals *signals);
void km_signals_free(km_signals *signals);

/* `last` names what was refused, failed or sent to, and `process` who did it. Either may be NULL. */
void km_signals_count(km_signals *signals, km_signal signal, uint64_t amount, const char *last,
                      const km_process *process);
/* Every trip gets an alert, which is the caller's to record. Returns the action that it must name. `what`
 * is for the user. */
km_action km_signals_trip(km_signals *signals, const char *what);
void km_signals_sample(km_signals *signals, const km_usage *usage);
bool km_signals_are_killing(const km_signals *signals);
/* After a thaw, for the counts that froze the run. */
void km_signals_start_afresh(km_signals *signals);
