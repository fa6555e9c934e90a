/* Searches a log that is in memory. The fuzz target shares it. */
#pragma once

#include "audit/report/search.h"

typedef struct {
    km_view *(*make_view)(const km_screen *screen);
    km_filter filter;
    size_t columns;
    bool has_colour, parses_all;
} viewing;

/* Replaces `shown` by what the view printed and the complaints, in their order. */
km_coverage viewing_run(viewing how, km_slice log, km_buffer *shown);
