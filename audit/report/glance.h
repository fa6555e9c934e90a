/* Tells, many times faster than the parser, that a line is a plain and sound record, and whose it is. That
 * lets a search pass over it. Whatever is in any way unusual is left to the parser. */
#pragma once

#include "audit/report/event.h"

typedef struct km_glancer km_glancer;

km_glancer *km_glancer_new(void);
void km_glancer_free(km_glancer *glancer);
/* If true, km_event_read would give the same but for `object`, which is NULL; and the line has no escapes, so
 * each of its strings stands in it as it is. */
bool km_glance(km_glancer *glancer, km_slice line, km_event *out);
