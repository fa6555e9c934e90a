#include "proxy/fetch.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "proxy/fetch_message.h"
#include "proxy/record.h"
#include "proxy/route.h"
#include "proxy/wire/connector.h"
#include "rules/guard.h"
#include "rules/verdict.h"

enum { MAX_SOCKETS = 2 * KM_ADDRESSES_MAX };
#define MEMORY_BUDGET KM_MIB(8)

typedef km_flow fetch_stage(km_fetch *fetch);

struct km_fetch {
    km_run *run;
    km_fetched_fn *on_done;
    void *owner;
    uint64_t id, started_ms, timeout_ms;
    km_timer *deadline;
    fetch_stage *const *stage;
    km_receipt receipt; /* its job resumes the stages */
    km_verdict verdict;

    km_origin origin;
    bool is_hook;
    km_fetch_message message;

    /* Not the run's. The sandbox can't starve the fetch, never shares a connection with it, and doesn't cut
     * off its answer by ending. */
    km_share share;
    bool is_charged;
    size_t charged; /* to the run */
    km_pool *pool;
    km_route route;
    km_connector *connector;
    km_leg *leg;

    km_fetch_answer answer;
    km_buffer received;
    size_t max_answer_bytes;
    km_filter *reader;
};

/* At each step of the fetch. Between two, it gains no more than a handshake or a head. */
static void charge(km_fetch *fetch) {
    if (fetch->is_charged)
        km_share_charge(&fetch->run->share, &fetch->charged, sizeof *fetch + fetch->share.bytes);
}

static void record_decision(km_fetch *fetch, km_receipt *receipt) {
    km_run *run = fetch->run;
    km_run_record_decision(run, "fetch", &fetch->verdict);
    km_record_number(run->chain, "fetch", fetch->id);
    km_run_record_target(run, &fetch->origin.host, fetch->origin.port);
    km_record_text(run->chain, "method", fetch->message.head.method);
    if (!fetch->is_hook)
        km_record_text(run->chain, "path", km_head_path(&fetch->message.head));
    if (fetch->message.secret.len > 0)
        km_record_list(run->chain, "secrets", &fetch->message.secret.ptr, 1);
    if (fetch->route.has_address)
        km_record_word(run->chain, "address", km_address_format(&fetch->route.address).text);
    km_run_commit(run, receipt);
}

/* Its bytes are not the sandbox's, so they stay out of the run's totals. */
static void record_answer(km_fetch *fetch) {
    km_run *run = fetch->run;
    km_run_record(run, "fetched");
    km_record_number(run->chain, "fetch", fetch->id);
    if (fetch->answer.status != 0)
        km_record_number(run->chain, "status", fetch->answer.status);
    if (fetch->route.has_address)
        km_record_word(run->chain, "address", km_address_format(&fetch->route.address).text);
    km_record_number(run->chain, "ms", km_loop_now_ms(&run->worker->loop) - fetch->started_ms);
    if (fetch->answer.error.code != KM_E_NONE)
        km_record_text(run->chain, "aborted", km_slice_of(fetch->answer.error.reason));
    km_run_commit(run, NULL);
}

static void destroy(km_job *job) {
    km_fetch *fetch = KM_OWNER(job, km_fetch, receipt.job);
    km_pool_free(fetch->pool);
    km_stream_close_all(&fetch->share);
    km_fetch_message_drop(&fetch->message);
    km_buffer_drop(&fetch->received);
    free(fetch);
}

static void close_fetch(km_fetch *fetch) {
    if (fetch->verdict.decision == KM_ALLOW)
        record_answer(fetch);
    else
        record_decision(fetch, NULL);
    if (fetch->connector != NULL)
        km_connector_cancel(fetch->connector);
    if (fetch->leg != NULL)
        fetch->leg->ops->release(fetch->leg);
    km_timer_free(fetch->deadline);
    km_share_charge(&fetch->run->share, &fetch->charged, 0);
    km_defer_destroy(fetch->share.loop, &fetch->receipt.job, destroy);
}

static void finish(km_fetch *fetch) {
    close_fetch(fetch);
    fetch->answer.body = km_buffer_slice(&fetch->received);
    fetch->on_done(fetch->owner, &fetch->answer);
}

static void on_error(void *user, const km_error *err) {
    km_fetch *fetch = user;
    fetch->answer.error = *err;
    finish(fetch);
}

static void on_deadline(void *owner) {
    km_fetch *fetch = owner;
    km_error_set(&fetch->answer.error, KM_E_UPSTREAM_TIMEOUT, "%s gave no whole answer within %" PRIu64 " s",
                 fetch->origin.host.text, fetch->timeout_ms / 1000);
    finish(fetch);
}

static void on_head(void *user, km_head *response) {
    km_fetch *fetch = user;
    charge(fetch);
    if (km_head_is_interim(response))
        return;
    fetch->answer.status = response->status;
    const km_field *delay = km_fields_find(response->fields, KM_SLICE("retry-after"));
    if (delay == NULL || !km_slice_number(delay->value, UINT32_MAX, &fetch->answer.retry_after_s))
        fetch->answer.retry_after_s = 0;
    bool has_failed =
        fetch->reader != NULL && km_failed(km_filter_head(fetch->reader, response, &fetch->answer.error));
    if (has_failed || !response->has_body)
        finish(fetch);
}

static void on_body(void *user, km_slice data) {
    km_fetch *fetch = user;
    charge(fetch);
    if (fetch->reader != NULL) {
        if (km_failed(km_filter_body(fetch->reader, data, &fetch->answer.error)))
            finish(fetch);
        return;
    }
    if (data.len <= fetch->max_answer_bytes - km_buffer_len(&fetch->received)) {
        km_buffer_add(&fetch->received, data);
        return;
    }
    km_error_set(&fetch->answer.error, KM_E_UPSTREAM_PROTOCOL,
                 "the answer of %s is over the limit of %zu KiB", fetch->origin.host.text,
                 fetch->max_answer_bytes / KM_KIB(1));
    finish(fetch);
}

static void on_end(void *user, km_ending *ending) {
    (void)ending;
    finish(user);
}

static void on_drain(void *user) {
    (void)user; /* all of the request was handed over at once */
}

static void send_request(km_fetch *fetch, km_link *link) {
    static const km_leg_events events = {on_head, on_body, on_end, on_drain, on_error};
    fetch->route.address = link->address;
    fetch->route.has_address = true;
    fetch->leg = km_fetch_message_send(&fetch->message, link, &events, fetch);
    charge(fetch);
}

static void on_connected(void *owner, km_link *link, const km_error *err) {
    km_fetch *fetch = owner;
    fetch->connector = NULL;
    if (link != NULL)
        send_request(fetch, link);
    else
        on_error(fetch, err);
}

/* Behind a proxy that resolves names, the guard would never see this one's address. */
static km_flow block_metadata(km_fetch *fetch) {
    if (!km_host_is_metadata(&fetch->origin.host))
        return KM_FLOW_NEXT;
    km_verdict_deny(&fetch->verdict, KM_E_METADATA, "%s is a cloud metadata service",
                    fetch->origin.host.text);
    return KM_FLOW_REFUSE;
}

static km_flow record(km_fetch *fetch) {
    record_decision(fetch, &fetch->receipt);
    if (fetch->is_hook)
        fetch->receipt.hold = NULL;
    return KM_FLOW_NEXT;
}

static km_flow await_record(km_fetch *fetch) {
    if (fetch->receipt.state == KM_RECEIPT_PENDING)
        return KM_FLOW_WAIT;
    if (km_run_is_recorded(fetch->run, &fetch->receipt))
        return KM_FLOW_NEXT;
    km_verdict_deny(&fetch->verdict, KM_E_AUDIT_UNAVAILABLE, KM_UNRECORDED_REASON);
    return KM_FLOW_REFUSE;
}

static km_flow survey(km_fetch *fetch) {
    return km_route_survey(&fetch->route);
}

static km_flow find_way(km_fetch *fetch) {
    return km_route_find(&fetch->route);
}

static km_flow dial(km_fetch *fetch) {
    fetch->connector =
        km_connector_start(fetch->pool, &fetch->origin, &fetch->route.way, on_connected, fetch);
    return KM_FLOW_WAIT;
}

static fetch_stage *const stages[] = {block_metadata, record, await_record, survey, find_way, dial};

static void advance(km_job *job) {
    km_fetch *fetch = KM_OWNER(job, km_fetch, receipt.job);
    km_flow flow;
    while ((flow = (*fetch->stage)(fetch)) == KM_FLOW_NEXT)
        fetch->stage++;
    charge(fetch);
    if (flow == KM_FLOW_REFUSE) {
        km_error_set(&fetch->answer.error, fetch->verdict.code, "%s", fetch->verdict.reason);
        finish(fetch);
    }
}

km_fetch *km_fetch_start(km_run *run, const km_fetch_request *request, km_fetched_fn *on_done, void *owner) {
    km_loop *loop = &run->worker->loop;
    km_fetch *fetch = KM_NEW(km_fetch);
    *fetch = (km_fetch){
        .run = run,
        .on_done = on_done,
        .owner = owner,
        .id = ++run->fetches,
        .started_ms = km_loop_now_ms(loop),
        .timeout_ms = request->timeout_ms,
        .deadline = km_timer_new(loop, on_deadline, fetch),
        .stage = stages,
        .receipt.job.run = advance,
        .origin = {*request->host, request->port, request->is_tls, KM_VERSION_ANY},
        .is_hook = request->is_hook,
        .is_charged = request->is_charged,
        .share = {.loop = loop, .max_sockets = MAX_SOCKETS, .max_bytes = MEMORY_BUDGET},
        .pool = km_pool_new(&fetch->share, run->edition->roots),
        .route = {.run = run,
                  .host = &fetch->origin.host,
                  .job = &fetch->receipt.job,
                  .verdict = &fetch->verdict,
                  .resolver = request->resolver,
                  .may_be_private = request->is_hook},
        .received.is_sensitive = true,
        .max_answer_bytes = request->max_answer_bytes,
        .reader = request->reader,
    };
    km_fetch_message_make(request, &fetch->message);
    km_verdict_allow(&fetch->verdict, NULL, (const char *[]){request->purpose, NULL});
    km_timer_start(fetch->deadline, request->timeout_ms);
    km_defer(loop, KM_PHASE_WORK, &fetch->receipt.job);
    return fetch;
}

bool km_fetch_is_sent(const km_fetch *fetch) {
    return fetch->leg != NULL;
}

void km_fetch_abandon(km_fetch *fetch, const char *why) {
    km_error_set(&fetch->answer.error, KM_E_SYSTEM, "%s", why);
    if (fetch->stage == stages) /* it is not even on record */
        km_verdict_deny(&fetch->verdict, KM_E_SECRET_UNAVAILABLE, "%s before it was sent", why);
    close_fetch(fetch);
}

void km_fetch_cancel(km_fetch *fetch) {
    km_fetch_abandon(fetch, "the run ended");
}
