/* Relays an exchange's two messages until it ends. */
#include "proxy/exchange_keys.h"
#include "proxy/exchange_registry.h"
#include "proxy/exchange_state.h"
#include "proxy/judge/hearing.h"

enum { MAX_RETRIES = 4 };

/* Where providers put the id that their support asks for. */
static const km_slice request_id_headers[] = {
    KM_SLICE_INIT("request-id"),          KM_SLICE_INIT("x-request-id"),
    KM_SLICE_INIT("x-amzn-requestid"),    KM_SLICE_INIT("x-amz-request-id"),
    KM_SLICE_INIT("x-github-request-id"),
};

/* An id too long to keep whole is left out: half of an echoed key would slip past the mask. */
static void note_request_id(km_exchange *exchange, const km_head *response) {
    for (size_t i = 0; i < KM_COUNT(request_id_headers); i++) {
        const km_field *id = km_fields_find(response->fields, request_id_headers[i]);
        if (id != NULL && id->value.len > 0 && id->value.len < sizeof exchange->provider_id) {
            memcpy(exchange->provider_id, id->value.ptr, id->value.len);
            return;
        }
    }
}

/* The last filter, so the head is scrubbed. Alt-Svc would send the client to QUIC, which fails, or to a port
 * that no rule names. */
static KM_RESULT finish_head(km_filter *filter, km_head *head, km_error *err) {
    if (!km_head_is_interim(head))
        note_request_id(KM_OWNER(filter, km_exchange, head_filter), head);
    km_fields_remove(&head->fields, KM_SLICE("alt-svc"));
    return km_filter_head(filter->next, head, err);
}

/* While the run is on hold, what it had queued in the kernel stays there. */
static void pace_request(km_exchange *exchange) {
    km_hold *hold = &exchange->run->hold;
    if (!hold->is_on || exchange->up.is_done) {
        km_pipe_pace(&exchange->up);
        return;
    }
    exchange->client_leg->ops->set_reading(exchange->client_leg, false);
    km_queue_add(&hold->waiting, &exchange->thaw_job);
}

static void on_thaw(km_job *job) {
    pace_request(KM_OWNER(job, km_exchange, thaw_job));
}

void km_exchange_open_pipes(km_exchange *exchange) {
    static const km_filter_ops head_ops = {.head = finish_head};
    km_pipe_open(&exchange->up, exchange->client_leg, exchange->upstream_leg);
    km_pipe_open(&exchange->down, exchange->upstream_leg, exchange->client_leg);
    km_pipe_add_filter(&exchange->down, &exchange->head_filter, &head_ops);
    km_exchange_add_registry_filter(exchange);
    km_exchange_add_scrub(exchange);
    km_replay_attach(&exchange->replay, &exchange->up);
    /* Ahead of the replay, so that a resent body counts once. */
    (exchange->is_return_leg ? km_return_leg_add_filters : km_exchange_add_meter)(exchange);
    exchange->thaw_job.run = on_thaw;
}

KM_RESULT km_exchange_relay(km_exchange *exchange, km_head *outgoing, km_error *err) {
    KM_TRY(km_filter_head(exchange->up.first, outgoing, err));
    KM_TRY(km_replay_send(&exchange->replay, err));
    if (!exchange->upstream_leg->may_go_unprocessed)
        km_replay_forget(&exchange->replay);
    pace_request(exchange);
    return KM_OK;
}

/* Before the response has begun the client can still be told why; afterwards it sees a broken transfer. */
static void fail(km_exchange *exchange, const km_error *why) {
    if (!exchange->down.has_begun)
        km_exchange_refuse(exchange, why);
    else
        km_exchange_finish(exchange, exchange->down.is_done ? NULL : why);
}

/* An origin may finish its response first and still want the rest of the request. */
void km_exchange_after_step(km_exchange *exchange, km_pipe *pipe, km_status status, const km_error *err) {
    if (km_failed(status))
        fail(exchange, err);
    else if (exchange->up.is_done && exchange->down.is_done)
        km_exchange_finish(exchange, NULL);
    else if (pipe == &exchange->up)
        pace_request(exchange);
    else
        km_pipe_pace(pipe);
}

static void on_request_body(void *user, km_slice data) {
    km_exchange *exchange = user;
    km_error err;
    if (exchange->upstream_leg != NULL)
        km_exchange_after_step(exchange, &exchange->up, km_filter_body(exchange->up.first, data, &err), &err);
}

static void on_request_end(void *user, km_ending *ending) {
    km_exchange *exchange = user;
    km_error err;
    if (exchange->upstream_leg != NULL)
        km_exchange_after_step(exchange, &exchange->up, km_filter_end(exchange->up.first, ending, &err),
                               &err);
}

static void on_client_drain(void *user) {
    km_exchange *exchange = user;
    km_scrub_wake(exchange->scrub);
    km_order_wake(exchange->order);
    if (exchange->upstream_leg != NULL)
        km_pipe_pace(&exchange->down);
}

static void on_client_error(void *user, const km_error *err) {
    km_exchange *exchange = user;
    if (err->code == KM_E_SYSTEM)
        km_exchange_finish(exchange, exchange->down.is_done ? NULL : err);
    else if (exchange->verdict.decision != KM_DENY) /* otherwise a refusal is on its way already */
        fail(exchange, err);
}

const km_leg_events km_exchange_client_events = {NULL, on_request_body, on_request_end, on_client_drain,
                                                 on_client_error};

static void on_response_head(void *user, km_head *response) {
    km_exchange *exchange = user;
    km_replay_forget(&exchange->replay);
    if (!km_head_is_interim(response))
        exchange->status = response->status;
    if (response->status == 401)
        km_exchange_keys_rejected(exchange);
    km_error err;
    km_status status = km_filter_head(exchange->down.first, response, &err);
    if (response->status == 101 && !km_failed(status)) { /* the client now has more to send */
        exchange->up.is_done = false;
        pace_request(exchange);
    }
    km_exchange_after_step(exchange, &exchange->down, status, &err);
}

static void on_response_body(void *user, km_slice data) {
    km_exchange *exchange = user;
    km_error err;
    km_exchange_after_step(exchange, &exchange->down, km_filter_body(exchange->down.first, data, &err), &err);
}

static void on_response_end(void *user, km_ending *ending) {
    km_exchange *exchange = user;
    exchange->down.has_arrived = true;
    exchange->has_doubtful_end = ending->is_unconfirmed && exchange->status != 101;
    km_error err;
    km_exchange_after_step(exchange, &exchange->down, km_filter_end(exchange->down.first, ending, &err),
                           &err);
}

static void on_upstream_drain(void *user) {
    km_exchange *exchange = user;
    pace_request(exchange);
}

/* An origin may close an idle connection just as a request sets out. Nobody knows then whether it acted, so
 * only a request that does no harm twice is sent again. */
static bool has_met_stale_link(const km_exchange *exchange) {
    const km_head *request = exchange->request;
    return exchange->upstream_leg->was_reused && !request->has_body &&
           km_method_is_idempotent(request->method);
}

/* The origin may go once it has sent everything, though a filter is still working on that. */
static void go_on_without_origin(km_exchange *exchange) {
    exchange->upstream_leg->ops->release(exchange->upstream_leg);
    exchange->upstream_leg = exchange->down.from = NULL;
    exchange->client_leg->ops->set_reading(exchange->client_leg, false);
    km_job_cancel(&exchange->thaw_job);
    exchange->up.is_done = true;
}

static void on_upstream_error(void *user, const km_error *err) {
    km_exchange *exchange = user;
    if (exchange->down.has_arrived && !exchange->down.is_done) {
        go_on_without_origin(exchange);
        return;
    }
    const km_leg *upstream = exchange->upstream_leg;
    bool is_turned_away = upstream->was_unprocessed && !exchange->replay.is_lost;
    if (!upstream->was_unanswered || exchange->retries == MAX_RETRIES ||
        !(is_turned_away || has_met_stale_link(exchange))) {
        fail(exchange, err);
        return;
    }
    exchange->needs_new_link = !is_turned_away || exchange->retries == MAX_RETRIES - 1;
    if (upstream->needs_http1)
        exchange->origin.version = KM_VERSION_HTTP1;
    km_exchange_retry(exchange);
}

const km_leg_events km_exchange_upstream_events = {on_response_head, on_response_body, on_response_end,
                                                   on_upstream_drain, on_upstream_error};
