/* A filter that keeps a copy of a request's body, in case the origin says that it never acted on it. */
#pragma once

#include "base/buffer.h"
#include "proxy/pipe.h"
#include "proxy/wire/share.h"

/* Starts from all zeroes but `share`. */
typedef struct {
    km_filter filter;
    km_share *share;
    size_t charged;
    km_buffer body;
    bool has_ended;
    bool is_lost; /* the copy is no longer whole */
} km_replay;

void km_replay_attach(km_replay *replay, km_pipe *pipe);
/* Sends the copy down the pipe that it was last attached to, after the head. */
KM_RESULT km_replay_send(km_replay *replay, km_error *err);
/* Gives up the copy for good. */
void km_replay_forget(km_replay *replay);
