/* A few compressed bytes can decode to gigabytes. So a body is worked on only while the client has room, and
 * only so much in a turn; meanwhile the rest waits here, and the origin is not read. */
#include "proxy/scrub/scrub.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/strings.h"
#include "proxy/scrub/heads.h"
#include "proxy/wire/field_store.h"

enum { STEPS_A_TURN = 32 };

struct km_scrub {
    km_filter request_filter, response_filter;
    km_pipe *down;
    km_lookout lookout;
    const km_scrub_events *events;
    void *owner;
    km_share *share;
    size_t charged;

    km_reader *reader; /* once a body has begun */
    km_buffer backlog;
    km_job job;
    bool has_ended, is_unconfirmed; /* the origin's end, which waits behind the backlog */
    km_field_store trailers;
};

static const km_needles *current_needles(km_lookout *lookout) {
    const km_scrub *scrub = KM_OWNER(lookout, km_scrub, lookout);
    return scrub->events->needles(scrub->owner);
}

static void on_hit(km_lookout *lookout, const char *secret) {
    const km_scrub *scrub = KM_OWNER(lookout, km_scrub, lookout);
    scrub->events->on_hit(scrub->owner, secret);
}

static KM_RESULT on_request_head(km_filter *filter, km_head *head, km_error *err) {
    km_field fields[KM_HEAD_MAX_FIELDS + 1];
    km_head narrowed = *head;
    narrowed.fields = (km_fields){fields, KM_MIN(head->fields.count, KM_COUNT(fields))};
    if (narrowed.fields.count > 0)
        memcpy(fields, head->fields.items, narrowed.fields.count * sizeof(km_field));
    KM_AUTO(km_buffer_drop) km_buffer storage = {0};
    km_heads_narrow_request(&narrowed.fields, &storage);
    return km_filter_head(filter->next, &narrowed, err);
}

/* `storage` owns what `text` then points to. */
static void scrub_in_place(km_scrub *scrub, km_slice *text, km_strings *storage) {
    KM_AUTO(km_buffer_drop) km_buffer clean = {0};
    if (!km_scrub_text(&scrub->lookout, *text, &clean))
        return;
    km_strings_add(storage, km_buffer_slice(&clean));
    *text = km_slice_of(storage->items[storage->count - 1]);
}

static void scrub_fields(km_scrub *scrub, km_fields fields, km_strings *storage) {
    for (size_t i = 0; i < fields.count; i++) {
        scrub_in_place(scrub, &fields.items[i].name, storage);
        scrub_in_place(scrub, &fields.items[i].value, storage);
    }
}

static KM_RESULT pass_on(void *owner, km_slice clean, km_error *err) {
    return km_filter_body(((km_scrub *)owner)->response_filter.next, clean, err);
}

static KM_RESULT on_response_head(km_filter *filter, km_head *head, km_error *err) {
    km_scrub *scrub = KM_OWNER(filter, km_scrub, response_filter);
    if (!head->has_body)
        km_heads_match_bodiless(head);
    else if (!km_head_is_interim(head))
        KM_TRY(km_heads_choose_reader(
            head, (km_scanner){.lookout = &scrub->lookout, .emit = pass_on, .owner = scrub}, &scrub->reader,
            err));
    KM_AUTO(km_strings_drop) km_strings storage = {0};
    scrub_in_place(scrub, &head->phrase, &storage);
    scrub_fields(scrub, head->fields, &storage);
    return km_filter_head(filter->next, head, err);
}

static bool is_client_full(const km_scrub *scrub) {
    return scrub->down->to->ops->is_full(scrub->down->to);
}

static KM_RESULT work_on(km_scrub *scrub, km_slice *input, km_error *err) {
    km_reader *reader = scrub->reader;
    for (int steps = 0; steps < STEPS_A_TURN && (input->len > 0 || reader->has_more); steps++) {
        if (steps > 0 && is_client_full(scrub))
            break;
        KM_TRY(reader->ops->take(reader, input, err));
    }
    return KM_OK;
}

static KM_RESULT finish(km_scrub *scrub, km_ending *ending, km_error *err) {
    KM_TRY(scrub->reader->ops->end(scrub->reader, err));
    KM_AUTO(km_strings_drop) km_strings storage = {0};
    scrub_fields(scrub, ending->trailers, &storage);
    return km_filter_end(scrub->response_filter.next, ending, err);
}

/* Sees to it that what is left is taken up: in the next turn, or when the client wakes it. */
static KM_RESULT settle(km_scrub *scrub, km_error *err) {
    bool has_work = km_buffer_len(&scrub->backlog) > 0 || scrub->reader->has_more;
    scrub->down->is_backed_up = has_work;
    if (km_buffer_len(&scrub->backlog) == 0)
        km_buffer_drop(&scrub->backlog);
    size_t charged_before = scrub->charged;
    km_share_charge(scrub->share, &scrub->charged,
                    scrub->backlog.capacity + scrub->reader->ops->bytes(scrub->reader));
    if (scrub->charged > charged_before && km_share_is_overdrawn(scrub->share))
        return km_fail(err, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON);
    if (has_work && !is_client_full(scrub))
        km_defer_to_next_turn(scrub->share->loop, &scrub->job);
    if (has_work || !scrub->has_ended)
        return KM_OK;
    return finish(scrub, &(km_ending){km_field_store_finish(&scrub->trailers), scrub->is_unconfirmed}, err);
}

static KM_RESULT on_response_body(km_filter *filter, km_slice data, km_error *err) {
    km_scrub *scrub = KM_OWNER(filter, km_scrub, response_filter);
    if (!scrub->down->is_backed_up)
        KM_TRY(work_on(scrub, &data, err));
    km_buffer_add(&scrub->backlog, data);
    return settle(scrub, err);
}

static KM_RESULT on_response_end(km_filter *filter, km_ending *ending, km_error *err) {
    km_scrub *scrub = KM_OWNER(filter, km_scrub, response_filter);
    if (!scrub->down->is_backed_up)
        return finish(scrub, ending, err);
    scrub->has_ended = true;
    scrub->is_unconfirmed = ending->is_unconfirmed;
    for (size_t i = 0; i < ending->trailers.count; i++)
        km_field_store_add_field(&scrub->trailers, ending->trailers.items[i].name,
                                 ending->trailers.items[i].value);
    return KM_OK;
}

static KM_RESULT work_on_backlog(km_scrub *scrub, km_error *err) {
    km_slice left = km_buffer_slice(&scrub->backlog);
    KM_TRY(work_on(scrub, &left, err));
    km_buffer_consume(&scrub->backlog, km_buffer_len(&scrub->backlog) - left.len);
    return settle(scrub, err);
}

static void on_turn(km_job *job) {
    km_scrub *scrub = KM_OWNER(job, km_scrub, job);
    km_error err;
    scrub->events->on_step(scrub->owner, work_on_backlog(scrub, &err), &err);
}

void km_scrub_wake(km_scrub *scrub) {
    if (scrub != NULL && scrub->down->is_backed_up)
        km_defer_to_next_turn(scrub->share->loop, &scrub->job);
}

km_scrub *km_scrub_new(km_pipe *up, km_pipe *down, km_share *share, const km_scrub_events *events,
                       void *owner) {
    static const km_filter_ops request_ops = {.head = on_request_head};
    static const km_filter_ops response_ops = {on_response_head, on_response_body, on_response_end};
    km_scrub *scrub = KM_NEW(km_scrub);
    *scrub = (km_scrub){.down = down,
                        .lookout = {current_needles, on_hit},
                        .events = events,
                        .owner = owner,
                        .share = share,
                        .backlog.is_sensitive = true,
                        .job.run = on_turn};
    km_pipe_add_filter(up, &scrub->request_filter, &request_ops);
    km_pipe_add_filter(down, &scrub->response_filter, &response_ops);
    return scrub;
}

void km_scrub_free(km_scrub *scrub) {
    if (scrub == NULL)
        return;
    km_job_cancel(&scrub->job);
    if (scrub->reader != NULL)
        scrub->reader->ops->free(scrub->reader);
    km_buffer_drop(&scrub->backlog);
    km_field_store_drop(&scrub->trailers);
    km_share_charge(scrub->share, &scrub->charged, 0);
    free(scrub);
}
