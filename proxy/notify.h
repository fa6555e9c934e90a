/* Posts a run's alerts and pending approvals to the policy's `notify` hook (docs/approvals.md). Nothing waits
 * for the hook but, briefly, the run's end. These calls commit no record, so one may be open. */
#pragma once

#include "proxy/run.h"

typedef struct {
    const char *id, *kind;
    const char *rule; /* "" for none */
    km_slice summary; /* masked */
    uint64_t left_ms;
} km_pending_notice;

void km_notify_alert(km_run *run, const char *signal, const char *action, const char *reason);
void km_notify_pending(km_run *run, const km_pending_notice *notice);

/* For a run that ends: false while messages are still to go out, for a few seconds at most. Once it is true,
 * what was left is on record as dropped, and no more is taken. */
bool km_notify_finish(km_run *run);
/* The same without waiting. */
void km_notify_close(km_run *run);
