/* The page's headline figures: what left, and what was stopped. */
#pragma once

#include "audit/report/tally.h"

/* All zeroes is nothing yet. */
typedef struct {
    km_outcomes requests, relays;
    uint64_t sent, received, with_keys, unanswered;
    uint64_t refused_connections, refused_lookups, refused_commands, refused_calls;
    uint64_t tripwires, kills, freezes, alerts;
} km_report_totals;

/* Give them what a view's functions of these names get. */
void km_report_totals_show(km_report_totals *totals, const km_event *event);
void km_report_totals_settle(km_report_totals *totals, const km_passage *passage);
void km_report_totals_draw(km_buffer *out, const km_report_totals *totals);
