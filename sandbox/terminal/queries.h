/* Notices output that a terminal might answer. An answer arrives as if it had been typed. */
#pragma once

#include "base/slice.h"

/* All zeroes is the start of a stream. */
typedef enum { KM_IN_TEXT, KM_AFTER_C2, KM_IN_ESCAPE, KM_IN_CONTROL_SEQUENCE } km_query_scan;

/* Takes the stream piece by piece. Whatever is not known to go unanswered counts. */
bool km_query_found(km_query_scan *scan, km_slice output);
