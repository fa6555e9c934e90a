/* An OCSF event in the making. A field of the record is taken only if it fits the attribute that is to hold
 * it, and what is never taken ends up under `unmapped`. */
#pragma once

#include "audit/report/event.h"

typedef struct {
    const km_event *record;
    json_t *event;
    json_t *rest; /* the fields that are not yet taken */
} km_ocsf_draft;

km_ocsf_draft km_ocsf_draft_begin(const km_event *record);
/* The event, which the caller releases. */
json_t *km_ocsf_draft_finish(km_ocsf_draft *draft);

/* `path` is like "http_request.url.path", and the objects on the way are made. Takes over `value`; if that is
 * NULL, it does nothing and returns false. */
bool km_ocsf_put(km_ocsf_draft *draft, const char *path, json_t *value);
/* Puts an enum's number at `path` and "_id", and its caption at `path`. */
void km_ocsf_put_enum(km_ocsf_draft *draft, const char *path, unsigned id, const char *caption);
bool km_ocsf_has(const km_ocsf_draft *draft, const char *attribute);

/* Each gives NULL, and leaves the field, unless it is as the name says. */
json_t *km_ocsf_take_text(km_ocsf_draft *draft, const char *field);
json_t *km_ocsf_take_count(km_ocsf_draft *draft, const char *field, uint64_t max);
json_t *km_ocsf_take_address(km_ocsf_draft *draft, const char *field);
void km_ocsf_discard(km_ocsf_draft *draft, const char *field);

/* NULL for empty text. It may end within a character, which is then left out. */
json_t *km_ocsf_text(km_slice text);
/* NULL unless the text is an IP address. */
json_t *km_ocsf_address(km_slice text);
