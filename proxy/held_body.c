#include "proxy/held_body.h"

#include <stdlib.h>

#include "base/memory.h"

#define PIECE_BYTES KM_KIB(32)
#define TOO_LARGE_REASON "the body must be read whole, and is over the limit of 64 MiB"

typedef enum { GATHERING, GIVING, PASSING, DISCARDING, OVER } held_state;

typedef struct {
    km_leg leg;
    km_leg *client;
    km_body_held_fn *on_held, *on_piece;
    km_share *share;
    size_t charged;
    km_buffer body;
    held_state state;
    bool is_reading;
    bool has_ended; /* the client has no more to send, or can send no more */
    km_job job, *after_discarding;
} held_body;

static held_body *held_of(km_leg *leg) {
    return KM_OWNER(leg, held_body, leg);
}

static void charge(held_body *held) {
    km_share_charge(held->share, &held->charged, sizeof *held + held->body.capacity);
}

static void fail(held_body *held, const km_error *err) {
    held->state = OVER;
    held->leg.events->on_error(held->leg.user, err);
}

static void note_end(held_body *held) {
    held->has_ended = true;
    if (held->state == DISCARDING)
        km_defer(held->share->loop, KM_PHASE_WORK, held->after_discarding);
}

static void on_error(void *user, const km_error *err) {
    note_end(user);
    fail(user, err);
}

/* Bodies that waited for each other's memory would wait for ever, so one that does not fit is refused. */
static KM_RESULT make_room(held_body *held, uint64_t len, km_error *err) {
    if (len > KM_HELD_BODY_MAX_BYTES - km_buffer_len(&held->body))
        return km_fail(err, KM_E_BODY_TOO_LARGE, TOO_LARGE_REASON);
    km_buffer_reserve(&held->body, (size_t)len);
    charge(held);
    if (!km_share_is_spent(held->share))
        return KM_OK;
    km_buffer_drop(&held->body);
    charge(held);
    return km_fail(err, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON);
}

static void on_body(void *user, km_slice data) {
    held_body *held = user;
    km_error err;
    if (held->state == PASSING)
        held->leg.events->on_body(held->leg.user, data);
    if (held->state != GATHERING && held->state != GIVING) /* a leg may go on a little after it is paused */
        return;
    if (km_failed(make_room(held, data.len, &err))) {
        fail(held, &err);
        return;
    }
    km_buffer_add(&held->body, data);
    if (held->state == GATHERING && held->on_piece != NULL)
        held->on_piece(held->leg.user, data);
}

static void on_end(void *user, km_ending *ending) {
    held_body *held = user;
    note_end(held);
    if (held->state == DISCARDING || held->state == OVER)
        return;
    if (ending->trailers.count > 0) {
        fail(held, &(km_error){KM_E_BAD_REQUEST, "a body that must be read can't have trailers"});
    } else if (held->state == PASSING) {
        held->leg.events->on_end(held->leg.user, ending);
    } else if (held->state == GATHERING) {
        held->state = GIVING;
        held->on_held(held->leg.user, km_buffer_slice(&held->body));
    }
}

static void on_drain(void *user) {
    held_body *held = user;
    held->leg.events->on_drain(held->leg.user);
}

static void give(km_job *job) {
    held_body *held = KM_OWNER(job, held_body, job);
    while (held->state == GIVING && held->is_reading && km_buffer_len(&held->body) > 0) {
        km_slice piece = km_slice_take(km_buffer_slice(&held->body), PIECE_BYTES);
        held->leg.events->on_body(held->leg.user, piece);
        km_buffer_consume(&held->body, piece.len);
    }
    if (held->state != GIVING || !held->is_reading)
        return;
    held->state = held->has_ended ? OVER : PASSING;
    km_buffer_drop(&held->body);
    charge(held);
    if (held->has_ended)
        held->leg.events->on_end(held->leg.user, &(km_ending){0});
    else
        held->client->ops->set_reading(held->client, true);
}

static void set_reading(km_leg *leg, bool is_reading) {
    held_body *held = held_of(leg);
    if (held->state != GIVING)
        held->client->ops->set_reading(held->client, is_reading);
    else if (is_reading && !held->is_reading)
        km_defer(held->share->loop, KM_PHASE_WORK, &held->job);
    held->is_reading = is_reading;
}

static void destroy(km_job *job) {
    held_body *held = KM_OWNER(job, held_body, job);
    km_buffer_drop(&held->body);
    free(held);
}

static void release(km_leg *leg) {
    held_body *held = held_of(leg);
    held->state = OVER;
    held->client->ops->release(held->client);
    km_share_charge(held->share, &held->charged, 0);
    km_defer_destroy(held->share->loop, &held->job, destroy);
}

static void send_head(km_leg *leg, const km_head *head) {
    km_leg *client = held_of(leg)->client;
    client->ops->send_head(client, head);
}

static void send_body(km_leg *leg, km_slice data) {
    km_leg *client = held_of(leg)->client;
    client->ops->send_body(client, data);
}

static void send_end(km_leg *leg, const km_ending *ending) {
    km_leg *client = held_of(leg)->client;
    client->ops->send_end(client, ending);
}

static bool is_full(km_leg *leg) {
    km_leg *client = held_of(leg)->client;
    return client->ops->is_full(client);
}

static held_body *stand_in_for(km_leg **client, km_share *share, km_body_held_fn *on_held) {
    static const km_leg_ops ops = {send_head, send_body, send_end, is_full, set_reading, release};
    static const km_leg_events events = {NULL, on_body, on_end, on_drain, on_error};
    km_leg *inner = *client;
    held_body *held = KM_NEW(held_body);
    *held = (held_body){.leg = {.ops = &ops, .events = inner->events, .user = inner->user},
                        .client = inner,
                        .on_held = on_held,
                        .share = share,
                        .job.run = give};
    inner->events = &events;
    inner->user = held;
    *client = &held->leg;
    return held;
}

static void invite(km_leg *inner, const km_head *request) {
    const km_field *expectation = km_fields_find(request->fields, KM_SLICE("expect"));
    if (expectation != NULL && km_slice_eq_nocase(expectation->value, KM_SLICE("100-continue")))
        inner->ops->send_head(inner, &(km_head){.status = 100});
    inner->ops->set_reading(inner, true);
}

KM_RESULT km_body_hold(km_leg **client, const km_head *request, km_share *share, km_body_held_fn *on_held,
                       km_error *err) {
    held_body *held = stand_in_for(client, share, on_held);
    KM_TRY(make_room(held, request->has_length ? request->length : 0, err));
    invite(held->client, request);
    return KM_OK;
}

void km_body_hold_start(km_leg **client, const km_head *request, km_share *share, km_body_held_fn *on_piece,
                        km_body_held_fn *on_held) {
    held_body *held = stand_in_for(client, share, on_held);
    held->on_piece = on_piece;
    invite(held->client, request);
}

void km_body_hold_no_more(km_leg *stand_in) {
    held_body *held = held_of(stand_in);
    held->state = GIVING;
    held->client->ops->set_reading(held->client, false);
}

bool km_body_discard(km_leg *stand_in, km_job *then) {
    held_body *held = held_of(stand_in);
    held->state = DISCARDING;
    held->after_discarding = then;
    km_buffer_drop(&held->body);
    charge(held);
    if (!held->has_ended)
        held->client->ops->set_reading(held->client, true);
    return !held->has_ended;
}

void km_body_watch(km_leg *stand_in, km_body_held_fn *on_piece) {
    held_of(stand_in)->on_piece = on_piece;
}

km_buffer *km_body_buffer(km_leg *client) {
    held_body *held = client->ops->release == release ? held_of(client) : NULL;
    return held != NULL && held->state == GIVING && held->has_ended ? &held->body : NULL;
}

bool km_body_is_held(km_leg *client, km_slice *body) {
    const km_buffer *buffer = km_body_buffer(client);
    if (buffer != NULL)
        *body = km_buffer_slice(buffer);
    return buffer != NULL;
}

void km_body_replace(km_leg *stand_in, km_buffer *body) {
    held_body *held = held_of(stand_in);
    km_buffer_drop(&held->body);
    held->body = *body;
    *body = (km_buffer){0};
    charge(held);
}
