/* The JSON that a `notify` hook gets. */
#pragma once

#include "proxy/notify.h"

/* Both leave the object open. */
void km_notify_write_alert(const km_run *run, const char *signal, const char *action, const char *reason,
                           km_buffer *out);
void km_notify_write_pending(const km_run *run, const km_pending_notice *notice, km_buffer *out);
/* `dropped` is how many of the run's messages never arrived so far. */
void km_notify_write_end(uint64_t dropped, km_buffer *out);

/* Adds text as a code span, in which no chat service finds markup, a mention or a link to fetch. */
void km_notify_add_inert(km_buffer *out, km_slice text);

/* `text` as the hook may see it: masked, redacted and cut. It replaces what `out` held. */
km_slice km_notify_fit(const km_run *run, km_slice text, size_t max_bytes, km_buffer *out);
