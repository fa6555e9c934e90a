/* What one run has used, beside its caps. */
#pragma once

#include "audit/report/event.h"
#include "rules/caps.h"

/* All zeroes knows nothing. */
typedef struct {
    struct km_gauge {
        uint64_t used, cap; /* in the cap's unit; a cap of 0 is none */
        bool is_measured, is_default, was_reached;
    } gauges[KM_CAP_COUNT];
} km_gauges;

/* Takes each of the run's records. */
void km_gauges_note(km_gauges *run, const km_event *event);
bool km_gauges_have_reached_cap(const km_gauges *run);
void km_gauges_draw(km_buffer *out, const km_gauges *run);
