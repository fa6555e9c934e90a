/* Carries one message from one leg to the other, through a chain of filters, with back-pressure. */
#pragma once

#include "proxy/wire/leg.h"

/* A filter passes things on by calling the next one. It may hold them back, change them, the head's length
 * included, or fail, which breaks the message off. Framing is chosen after the last filter. */
typedef struct km_filter km_filter;

/* One that is NULL passes its part on unchanged. */
typedef struct {
    km_status (*head)(km_filter *filter, km_head *head, km_error *err);
    km_status (*body)(km_filter *filter, km_slice data, km_error *err);
    km_status (*end)(km_filter *filter, km_ending *ending, km_error *err);
} km_filter_ops;

struct km_filter {
    const km_filter_ops *ops;
    km_filter *next;
};

KM_RESULT km_filter_head(km_filter *filter, km_head *head, km_error *err);
KM_RESULT km_filter_body(km_filter *filter, km_slice data, km_error *err);
KM_RESULT km_filter_end(km_filter *filter, km_ending *ending, km_error *err);

typedef struct {
    km_filter *first; /* the source's events go here */
    km_filter outlet;
    km_leg *from, *to;
    /* Of what has left the outlet: */
    uint64_t body_bytes;
    bool has_begun, is_done;
    bool has_arrived;  /* the source has ended, and `from` may be NULL */
    bool is_backed_up; /* a filter has more than it can work on yet */
} km_pipe;

/* The pipe must not move afterwards. */
void km_pipe_open(km_pipe *pipe, km_leg *from, km_leg *to);
/* The filter goes before those already there. */
void km_pipe_add_filter(km_pipe *pipe, km_filter *filter, const km_filter_ops *ops);
void km_pipe_add_last_filter(km_pipe *pipe, km_filter *filter, const km_filter_ops *ops);
/* Reads from the source only while the destination has room. Call when either may have changed. */
void km_pipe_pace(km_pipe *pipe);
