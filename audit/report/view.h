/* A view is a way to show the records that a search finds. */
#pragma once

#include <stdio.h>

#include "audit/report/passages.h"

/* What a search has read. */
typedef struct {
    uint64_t files, records, matches, damaged;
    uint64_t first_ms, last_ms; /* of all its records */
    uint64_t forgotten;         /* passages whose later records could not be tied to them */
} km_coverage;

/* A member of the view's own state, which KM_OWNER finds. All but `finish` may be NULL. */
typedef struct km_view km_view;
struct km_view {
    /* Each record that matches. */
    void (*show)(km_view *view, const km_event *event);
    /* Each `run`, `reload` and `exit` of a run that may have matches, before `show` if it is one itself. */
    void (*note_milestone)(km_view *view, const km_event *event);
    /* Each passage with a record that matched, once its fate is known and before its run's `exit`. */
    void (*settle)(km_view *view, const km_passage *passage);
    /* No more has been written yet: put out what is held back. */
    void (*pause)(km_view *view);
    /* Puts out the rest, and frees the view. */
    void (*finish)(km_view *view, const km_coverage *coverage);
};

typedef struct {
    FILE *out;
    bool has_colour;
    size_t columns;  /* to fold lines at, or 0 */
    bool is_one_run; /* so that its id need not be on every line */
    km_slice secret; /* the one that is asked about, if any */
} km_screen;

/* For a person to read. */
km_view *km_view_timeline(const km_screen *screen);
/* The records as they are, but that nothing in them can steer a terminal. */
km_view *km_view_json(const km_screen *screen);
/* An OCSF event for each record. */
km_view *km_view_ocsf(const km_screen *screen);
/* Tables by host and by secret. */
km_view *km_view_summary(const km_screen *screen);
km_view *km_view_summary_json(const km_screen *screen);
