/* The filters that keep real keys out of a response. */
#pragma once

#include "proxy/pipe.h"
#include "proxy/scrub/needles.h"
#include "proxy/wire/share.h"

typedef struct km_scrub km_scrub;

typedef struct {
    const km_needles *(*needles)(void *owner);
    void (*on_hit)(void *owner, const char *secret);
    /* It has worked on by itself, with the result that a filter's call would have had. May free it. */
    void (*on_step)(void *owner, km_status status, const km_error *err);
} km_scrub_events;

/* Adds a filter to each pipe. That of `down` must stay its first. */
km_scrub *km_scrub_new(km_pipe *up, km_pipe *down, km_share *share, const km_scrub_events *events,
                       void *owner);
/* The client has room again. Also for NULL, as is the next. */
void km_scrub_wake(km_scrub *scrub);
void km_scrub_free(km_scrub *scrub);
