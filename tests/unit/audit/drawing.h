/* Draws the report of a log that is in memory. The fuzz target shares it. */
#pragma once

#include "audit/report/page.h"

/* Replaces `page`. The log's name has markup in it. */
km_report_facts drawing_make(km_filter filter, km_slice log, km_buffer *page);
/* NULL if the page is small, has no invisible character, and has only tags that the report writes. */
const char *drawing_fault(km_slice page);
