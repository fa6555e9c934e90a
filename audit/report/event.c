#include "audit/report/event.h"

#include "audit/report/instant.h"

static const char *fault_of(km_entry_kind kind) {
    if (kind == KM_ENTRY_TORN)
        return "torn fragment of a record, as a crash or a full disk leaves one";
    return kind == KM_ENTRY_TOO_LONG ? "damaged line: it is longer than any record"
                                     : "damaged line: it is not a JSON object";
}

const char *km_event_read(const km_log_entry *entry, km_event *out) {
    if (entry->kind != KM_ENTRY_OBJECT)
        return fault_of(entry->kind);
    *out = (km_event){.bytes = entry->bytes, .object = entry->object};
    out->run = km_event_text(out, "run");
    out->task = km_event_text(out, "task");
    out->tool = km_event_text(out, "tool");
    out->trace = km_event_text(out, "trace");
    out->kind = km_event_text(out, "kind");
    out->decision = km_event_text(out, "decision");
    out->host = km_event_text(out, "host");
    if (!km_instant_parse(km_event_text(out, "time"), &out->time_ms))
        return "damaged line: it has no valid \"time\"";
    if (out->run.len == 0 || out->run.len > KM_RUN_ID_MAX_BYTES)
        return "damaged line: it has no valid \"run\"";
    return out->kind.len == 0 ? "damaged line: it has no valid \"kind\"" : NULL;
}

uint64_t km_event_count(const km_event *event, const char *name) {
    double value = json_number_value(km_event_field(event, name));
    return value >= 0 && value <= 0x1p53 ? (uint64_t)value : 0;
}
