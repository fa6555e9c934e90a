/* Text for a web page. Outside text goes through here, and only ever between tags: never into one. */
#pragma once

#include "audit/report/event.h"

enum { KM_HTML_NAME_BYTES = 320 };

/* Whatever is not visible reads \xNN, as on a terminal. Past about `max_bytes` of HTML it is cut, and says
 * so. */
void km_html_add_text(km_buffer *out, km_slice text, size_t max_bytes);
/* A line with colours from ink.h. */
void km_html_add_inked(km_buffer *out, km_slice line);
/* A record, as a row of a table that has KM_HTML_RECORD_HEAD. */
void km_html_add_record(km_buffer *out, const km_event *event);
#define KM_HTML_RECORD_HEAD "<thead><tr><th>Time, UTC<th>Run<th>Decision<th>Kind<th>What</thead>"
/* A bar, filled to `part` of `whole`. */
void km_html_add_bar(km_buffer *out, const char *tone, uint64_t part, uint64_t whole);

/* A piece of HTML that can be an argument of km_buffer_format. */
typedef struct {
    char text[KM_HTML_NAME_BYTES + 64];
} km_html;

/* Outside text, such as a host. */
km_html km_html_name(km_slice name);
km_html km_html_count(uint64_t count);
km_html km_html_many(uint64_t count, const char *noun);
km_html km_html_size(uint64_t bytes);
km_html km_html_duration(uint64_t ms);
km_html km_html_instant(uint64_t unix_ms);

/* Forged amounts could otherwise bring a sum round to nothing. */
static inline void km_add_up(uint64_t *sum, uint64_t amount) {
    *sum += KM_MIN(amount, UINT64_MAX - *sum);
}
