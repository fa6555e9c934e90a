#include "proxy/replay.h"

#define MAX_KEPT_BYTES KM_MIB(1)

void km_replay_forget(km_replay *replay) {
    replay->is_lost = true;
    km_buffer_drop(&replay->body);
    km_share_charge(replay->share, &replay->charged, 0);
}

static KM_RESULT keep_body(km_filter *filter, km_slice data, km_error *err) {
    km_replay *replay = KM_OWNER(filter, km_replay, filter);
    if (replay->is_lost || km_buffer_len(&replay->body) + data.len > MAX_KEPT_BYTES ||
        km_share_is_tight(replay->share)) {
        km_replay_forget(replay);
    } else {
        km_buffer_add(&replay->body, data);
        km_share_charge(replay->share, &replay->charged, replay->body.capacity);
    }
    return km_filter_body(filter->next, data, err);
}

static KM_RESULT keep_end(km_filter *filter, km_ending *ending, km_error *err) {
    km_replay *replay = KM_OWNER(filter, km_replay, filter);
    replay->has_ended = true;
    if (ending->trailers.count > 0)
        km_replay_forget(replay);
    return km_filter_end(filter->next, ending, err);
}

void km_replay_attach(km_replay *replay, km_pipe *pipe) {
    static const km_filter_ops ops = {.body = keep_body, .end = keep_end};
    km_pipe_add_filter(pipe, &replay->filter, &ops);
}

KM_RESULT km_replay_send(km_replay *replay, km_error *err) {
    if (km_buffer_len(&replay->body) > 0)
        KM_TRY(km_filter_body(replay->filter.next, km_buffer_slice(&replay->body), err));
    return replay->has_ended ? km_filter_end(replay->filter.next, &(km_ending){0}, err) : KM_OK;
}
