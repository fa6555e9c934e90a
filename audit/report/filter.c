#include "audit/report/filter.h"

enum { TRACE_ID_START = 3, TRACE_ID_BYTES = 32, TRACEPARENT_BYTES = 55 };

static bool is_traceparent(km_slice trace) {
    return trace.len >= TRACEPARENT_BYTES && trace.ptr[TRACE_ID_START - 1] == '-' &&
           trace.ptr[TRACE_ID_START + TRACE_ID_BYTES] == '-' && trace.ptr[TRACEPARENT_BYTES - 3] == '-';
}

static km_slice trace_id_of(km_slice trace) {
    return is_traceparent(trace) ? km_slice_take(km_slice_skip(trace, TRACE_ID_START), TRACE_ID_BYTES)
                                 : trace;
}

static bool is_same_trace(km_slice a, km_slice b) {
    return is_traceparent(a) || is_traceparent(b) ? km_slice_eq_nocase(trace_id_of(a), trace_id_of(b))
                                                  : km_slice_eq(a, b);
}

static bool is_within(km_slice host, km_slice domain) {
    if (km_slice_ends(host, KM_SLICE(".")))
        host.len--;
    if (host.len > domain.len && host.ptr[host.len - domain.len - 1] == '.')
        host = km_slice_skip(host, host.len - domain.len);
    return km_slice_eq_nocase(host, domain);
}

static bool names_secret(const km_event *event, km_slice name) {
    if (event->object == NULL)
        return km_slice_contains(event->bytes, name);
    const json_t *secrets = km_event_field(event, "secrets");
    for (size_t i = 0; i < json_array_size(secrets); i++)
        if (km_slice_eq(km_value_text(json_array_get(secrets, i)), name))
            return true;
    return json_object_getn(km_event_field(event, "keys"), name.ptr, name.len) != NULL;
}

static bool is_any_or(km_slice wanted, km_slice value) {
    return wanted.len == 0 || km_slice_eq(wanted, value);
}

bool km_filter_is_empty(const km_filter *filter) {
    return filter->run.len + filter->task.len + filter->tool.len + filter->trace.len + filter->host.len +
               filter->decision.len + filter->secret.len + filter->since_ms ==
           0;
}

bool km_filter_wants_run(const km_filter *filter, const km_event *event) {
    return is_any_or(filter->run,
                     filter->is_run_whole ? event->run : km_slice_take(event->run, filter->run.len)) &&
           is_any_or(filter->task, event->task) && is_any_or(filter->tool, event->tool) &&
           (filter->trace.len == 0 || is_same_trace(filter->trace, event->trace));
}

bool km_filter_wants_subject(const km_filter *filter, const km_event *event) {
    return event->time_ms >= filter->since_ms && km_filter_wants_run(filter, event) &&
           (filter->host.len == 0 || is_within(event->host, filter->host)) &&
           (filter->secret.len == 0 || names_secret(event, filter->secret));
}

bool km_filter_wants_decision(const km_filter *filter, const km_event *event) {
    return is_any_or(filter->decision, event->decision);
}
