/* Tells when certain names come or go in certain folders. Where inotify can't, it asks for regular looks. */
#pragma once

#include "base/strings.h"
#include "sandbox/duty.h"

typedef struct {
    int *items;
    size_t count;
} km_watches;

typedef struct {
    int inotify; /* or -1 */
    km_watches watches, earlier;
    km_strings names;
    bool is_blind; /* something isn't watched */
    bool is_warm;  /* the run has lasted long enough to be worth an instance */
    km_deadline next_look, warm_up;
} km_lookout;

km_lookout km_lookout_start(void);

/* A look goes: begin, watch each folder before reading it, end. Earlier watches that aren't renewed end. */
void km_lookout_begin(km_lookout *lookout);
void km_lookout_watch(km_lookout *lookout, int folder, const char *name);
void km_lookout_end(km_lookout *lookout);

/* Adds one entry. */
void km_lookout_wait(const km_lookout *lookout, km_wait *wait);
bool km_lookout_calls_for_look(km_lookout *lookout, const struct pollfd *polled);
void km_lookout_drop(km_lookout *lookout);
