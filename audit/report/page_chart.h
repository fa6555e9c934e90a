/* The page's chart of decisions over time. Its columns widen as the log goes on, so any span and any order
 * of records fit, and a long lull is drawn as a break. */
#pragma once

#include "audit/report/event.h"

enum { KM_CHART_MAX_COLUMNS = 120 };

typedef struct {
    uint64_t start_ms;
    uint64_t allowed, denied, alerts;
} km_chart_column;

/* All zeroes is empty. */
typedef struct {
    km_chart_column columns[KM_CHART_MAX_COLUMNS + 1]; /* in order, and only those that hold something */
    size_t count;
    size_t scale;
} km_chart;

void km_chart_count(km_chart *chart, const km_event *event);
void km_chart_draw(km_buffer *out, const km_chart *chart);
