#include "proxy/pipe.h"

KM_RESULT km_filter_head(km_filter *filter, km_head *head, km_error *err) {
    while (filter->ops->head == NULL)
        filter = filter->next;
    return filter->ops->head(filter, head, err);
}

KM_RESULT km_filter_body(km_filter *filter, km_slice data, km_error *err) {
    while (filter->ops->body == NULL)
        filter = filter->next;
    return filter->ops->body(filter, data, err);
}

KM_RESULT km_filter_end(km_filter *filter, km_ending *ending, km_error *err) {
    while (filter->ops->end == NULL)
        filter = filter->next;
    return filter->ops->end(filter, ending, err);
}

static KM_RESULT send_head(km_filter *outlet, km_head *head, km_error *err) {
    (void)err;
    km_pipe *pipe = KM_OWNER(outlet, km_pipe, outlet);
    pipe->to->ops->send_head(pipe->to, head);
    pipe->has_begun = !km_head_is_interim(head);
    pipe->is_done = pipe->has_begun && !head->has_body;
    return KM_OK;
}

static KM_RESULT send_body(km_filter *outlet, km_slice data, km_error *err) {
    (void)err;
    km_pipe *pipe = KM_OWNER(outlet, km_pipe, outlet);
    pipe->to->ops->send_body(pipe->to, data);
    pipe->body_bytes += data.len;
    return KM_OK;
}

static KM_RESULT send_end(km_filter *outlet, km_ending *ending, km_error *err) {
    (void)err;
    km_pipe *pipe = KM_OWNER(outlet, km_pipe, outlet);
    pipe->to->ops->send_end(pipe->to, ending);
    pipe->is_done = true;
    return KM_OK;
}

void km_pipe_open(km_pipe *pipe, km_leg *from, km_leg *to) {
    static const km_filter_ops outlet_ops = {send_head, send_body, send_end};
    *pipe = (km_pipe){.first = &pipe->outlet, .outlet.ops = &outlet_ops, .from = from, .to = to};
}

void km_pipe_add_filter(km_pipe *pipe, km_filter *filter, const km_filter_ops *ops) {
    *filter = (km_filter){ops, pipe->first};
    pipe->first = filter;
}

void km_pipe_add_last_filter(km_pipe *pipe, km_filter *filter, const km_filter_ops *ops) {
    km_filter **link = &pipe->first;
    while (*link != &pipe->outlet)
        link = &(*link)->next;
    *filter = (km_filter){ops, *link};
    *link = filter;
}

void km_pipe_pace(km_pipe *pipe) {
    if (!pipe->is_done && !pipe->has_arrived)
        pipe->from->ops->set_reading(pipe->from, !pipe->to->ops->is_full(pipe->to) && !pipe->is_backed_up);
}
