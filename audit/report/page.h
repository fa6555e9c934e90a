/* The log as one web page that needs nothing else. It is made in one pass, and stays under
 * KM_REPORT_MAX_BYTES whatever the log holds. */
#pragma once

#include "audit/report/filter.h"
#include "audit/verify.h"

enum { KM_REPORT_MAX_BYTES = 1000 * 1000 };

typedef struct km_report km_report;

/* The filter's text is borrowed. */
km_report *km_report_new(const km_filter *filter);
void km_report_drop(km_report **page);
/* To be told what to trust, before the first entry. */
km_verifier *km_report_verifier(km_report *page);
/* A km_entry_taker. */
void km_report_take(void *page, km_log_reader *reader, const char *path, km_log_entry *entry);

typedef struct {
    uint64_t records, matches;
    const char *state; /* of the chain, in a few words */
} km_report_facts;

/* Once, after the last entry. */
KM_RESULT km_report_draw(km_report *page, bool allows_open, km_buffer *out, km_report_facts *facts,
                         km_error *err);
