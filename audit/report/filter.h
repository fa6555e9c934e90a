/* Which records are wanted. */
#pragma once

#include "audit/report/event.h"

/* All zeroes wants everything, and whatever is set must hold. The text is borrowed. */
typedef struct {
    km_slice run; /* the start of an id */
    bool is_run_whole;
    km_slice task, tool;
    km_slice trace; /* a traceparent stands for its trace id, here and in a record */
    km_slice host;  /* with its subdomains; it has no final dot */
    km_slice decision;
    km_slice secret; /* one in `secrets` or `keys` */
    uint64_t since_ms;
} km_filter;

bool km_filter_is_empty(const km_filter *filter);
/* The run, task, tool and trace, which all of a run's records share. */
bool km_filter_wants_run(const km_filter *filter, const km_event *event);
/* Those, and all else but the decision. Of an event that was only glanced at, it may say yes in error. */
bool km_filter_wants_subject(const km_filter *filter, const km_event *event);
bool km_filter_wants_decision(const km_filter *filter, const km_event *event);
