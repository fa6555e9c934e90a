/* Sums by host and by secret, in tables of a bounded size. */
#pragma once

#include "audit/report/view.h"

enum {
    KM_TALLY_MAX_ROWS =
        8192, /* of each table. What was only refused may take half, so a flood of it hides nothing */
    KM_TALLY_MAX_RUNS = 2048, /* under way at once */
    KM_TALLY_LATEST = 8,
    KM_TALLY_MAX_NAME_BYTES = 256,
};

typedef enum {
    KM_BY_HOST,
    KM_BY_SECRET,
    KM_BY_USE, /* a secret at a host, by a task */
    KM_TALLY_TABLES
} km_tally_table;

typedef struct {
    uint64_t passed, stopped;
} km_outcomes;

/* The latest few of some names, oldest first. */
typedef struct {
    km_slice names[KM_TALLY_LATEST];
    size_t count;
    bool is_partial;
} km_latest_names;

/* The names are outside text. A secret's row holds only what passed, but for `requests.stopped` and
 * `tripwires`. */
typedef struct {
    km_slice secret, host, task; /* those that the table is by */
    bool is_overflow;            /* it has no names, and stands for all that found no room */
    km_outcomes requests, connections, lookups;
    uint64_t sent, received, tripwires;
    uint64_t runs;
    uint64_t first_ms, last_ms;                /* a use that never passed has the times of its refusals */
    km_latest_names latest_runs, fingerprints; /* of a secret */
} km_tally_row;

typedef struct km_tally km_tally;

/* With a `secret`, which is borrowed, other secrets are left out. */
km_tally *km_tally_new(km_slice secret);
void km_tally_free(km_tally *tally);
/* Give it what a view's three functions of these names get. */
void km_tally_show(km_tally *tally, const km_event *event);
void km_tally_note_milestone(km_tally *tally, const km_event *event);
void km_tally_settle(km_tally *tally, const km_passage *passage);

/* Hosts come busiest first, secrets by name, and uses by secret and then busiest first; an overflow row is
 * last. The list is valid until the tally changes. */
const km_tally_row *const *km_tally_rows(km_tally *tally, km_tally_table by, size_t *count);
/* Whether too many runs were under way, so that some were counted twice or their fingerprints are missing. */
bool km_tally_lost_runs(const km_tally *tally);

/* A view that only tallies, and at its end has `print` put the tally out. */
km_view *km_view_of_tally(const km_screen *screen, void (*print)(const km_screen *screen, km_tally *tally));
