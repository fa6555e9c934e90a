/* A record that was read, with its common fields at hand. All of its text may be an attacker's. */
#pragma once

#include "audit/reader.h"

enum { KM_RUN_ID_MAX_BYTES = 128 };

typedef struct km_passage km_passage;

/* Borrowed from the reader. A field that is missing, or is not of its type, is empty. */
typedef struct {
    km_slice bytes;
    const json_t *object;
    uint64_t time_ms;
    km_slice run, task, tool, trace, kind, decision, host;
    const km_passage *passage; /* that this record opens or carries on, or NULL */
    bool is_sequel;            /* it carries one on */
} km_event;

/* Returns NULL, or why the entry is no record. */
const char *km_event_read(const km_log_entry *entry, km_event *out);

static inline km_slice km_value_text(const json_t *value) {
    return (km_slice){json_string_value(value), json_string_length(value)};
}

static inline const json_t *km_event_field(const km_event *event, const char *name) {
    return json_object_get(event->object, name);
}

static inline km_slice km_event_text(const km_event *event, const char *name) {
    return km_value_text(km_event_field(event, name));
}

/* 0 unless it is a number from 0 to 2^53. */
uint64_t km_event_count(const km_event *event, const char *name);

static inline bool km_slice_is(km_slice text, const char *word) {
    return km_slice_eq(text, km_slice_of(word));
}
