#include "cli/author/llm_post.h"

#include "base/memory.h"
#include "proxy/fetch_message.h"
#include "proxy/upstream_names.h"
#include "proxy/wire/connector.h"
#include "rules/amount.h"

#define MAX_ANSWER_BYTES KM_MIB(1)

typedef struct {
    const km_llm *llm;
    km_fetch_message message;
    km_job job;
    km_timer *deadline;
    km_resolver *resolver;
    km_share share;
    km_pool *pool;
    km_way way;
    km_connector *connector;
    km_leg *leg;

    unsigned status;
    km_buffer *answer;
    km_error error;
} post;

/* A proxy would take the loopback for its own. */
static bool goes_by_proxy(const km_llm_endpoint *endpoint, const km_policy *policy) {
    return km_upstream_goes_by_proxy(policy, &endpoint->origin.host) && !km_llm_endpoint_is_local(endpoint);
}

KM_RESULT km_llm_open(km_llm *llm, const km_policy *policy, km_error *err) {
    return km_llm_network_load(policy, goes_by_proxy(&llm->endpoint, policy), &llm->network, err);
}

void km_llm_drop(km_llm *llm) {
    km_llm_endpoint_drop(&llm->endpoint);
    km_llm_network_drop(&llm->network);
}

/* With these gone the loop has nothing to wait for. */
static void tear_down(km_job *job) {
    post *call = KM_OWNER(job, post, job);
    km_resolver_free(call->resolver);
    km_pool_free(call->pool);
    km_stream_close_all(&call->share);
}

static void finish(post *call) {
    if (call->connector != NULL)
        km_connector_cancel(call->connector);
    if (call->leg != NULL)
        call->leg->ops->release(call->leg);
    km_timer_free(call->deadline);
    km_defer_destroy(call->share.loop, &call->job, tear_down);
}

static void on_error(void *user, const km_error *err) {
    post *call = user;
    call->error = *err;
    finish(call);
}

static void on_deadline(void *owner) {
    post *call = owner;
    km_error_set(
        &call->error, KM_E_UPSTREAM_TIMEOUT, "%s gave no whole answer within %s; --timeout allows more",
        call->llm->endpoint.origin.host.text, km_amount_format(KM_AMOUNT_TIME, call->llm->timeout_ms).text);
    finish(call);
}

static void on_head(void *user, km_head *response) {
    post *call = user;
    call->status = response->status;
    if (!km_head_is_interim(response) && !response->has_body)
        finish(call);
}

static void on_body(void *user, km_slice data) {
    post *call = user;
    km_buffer_add(call->answer, data);
    if (km_buffer_len(call->answer) <= MAX_ANSWER_BYTES)
        return;
    km_error_set(&call->error, KM_E_UPSTREAM_PROTOCOL, "the answer of %s is over the limit of 1 MiB",
                 call->llm->endpoint.origin.host.text);
    finish(call);
}

static void on_end(void *user, km_ending *ending) {
    (void)ending; /* JSON that was cut short won't parse */
    finish(user);
}

static void on_drain(void *user) {
    (void)user;
}

static void on_connected(void *owner, km_link *link, const km_error *err) {
    static const km_leg_events events = {on_head, on_body, on_end, on_drain, on_error};
    post *call = owner;
    call->connector = NULL;
    if (link == NULL)
        on_error(call, err);
    else
        call->leg = km_fetch_message_send(&call->message, link, &events, call);
}

static km_resolve_state resolve(post *call, const km_host *host, km_addresses *out) {
    const km_llm_network *network = &call->llm->network;
    km_name_sources sources = {&network->resolver, km_buffer_slice(&network->hosts_file)};
    return km_upstream_resolve(network->policy, call->resolver, sources, host, &call->job, out, &call->error);
}

static km_resolve_state find_way(post *call) {
    const km_llm_endpoint *endpoint = &call->llm->endpoint;
    const km_policy *policy = call->llm->network.policy;
    bool is_by_proxy = goes_by_proxy(endpoint, policy);
    call->way = (km_way){0};
    km_resolve_state state = is_by_proxy && policy->upstream.resolves_at_proxy
                                 ? KM_RESOLVE_DONE
                                 : resolve(call, &endpoint->origin.host, &call->way.addresses);
    if (state != KM_RESOLVE_DONE)
        return state;
    if (km_failed(km_llm_endpoint_guard(endpoint, &call->way.addresses, is_by_proxy, &call->error)))
        return KM_RESOLVE_FAILED;
    if (!is_by_proxy)
        return KM_RESOLVE_DONE;
    call->way = (km_way){.proxy = &policy->upstream.proxy_host,
                         .proxy_port = policy->upstream.proxy_port,
                         .proxy_authorization = &call->llm->network.proxy_authorization};
    return resolve(call, call->way.proxy, &call->way.addresses);
}

static void dial(km_job *job) {
    post *call = KM_OWNER(job, post, job);
    km_resolve_state state = find_way(call);
    if (state == KM_RESOLVE_FAILED)
        finish(call);
    else if (state == KM_RESOLVE_DONE)
        call->connector =
            km_connector_start(call->pool, &call->llm->endpoint.origin, &call->way, on_connected, call);
}

static void run(post *call, km_loop *loop) {
    call->share = (km_share){.loop = loop, .max_sockets = 2 * KM_ADDRESSES_MAX, .max_bytes = KM_MIB(64)};
    call->pool = km_pool_new(&call->share, call->llm->network.roots);
    call->resolver = km_resolver_new(loop);
    call->deadline = km_timer_new(loop, on_deadline, call);
    km_timer_start(call->deadline, call->llm->timeout_ms);
    km_defer(loop, KM_PHASE_WORK, &call->job);
    km_loop_run(loop);
}

KM_RESULT km_llm_post(const km_llm *llm, km_fields fields, km_slice body, unsigned *status, km_buffer *answer,
                      km_error *err) {
    KM_AUTO(km_free_drop) km_loop *loop = KM_NEW(km_loop);
    KM_TRY(km_loop_open(loop, err));
    const km_llm_endpoint *endpoint = &llm->endpoint;
    post call = {.llm = llm, .job.run = dial, .answer = answer};
    km_fetch_message_make(&(km_fetch_request){.host = &endpoint->origin.host,
                                              .port = endpoint->origin.port,
                                              .is_tls = endpoint->origin.is_tls,
                                              .method = KM_SLICE("POST"),
                                              .target = endpoint->target,
                                              .fields = fields,
                                              .body = body,
                                              .secret = endpoint->key_variable},
                          &call.message);
    run(&call, loop);
    km_fetch_message_drop(&call.message);
    if (!km_loop_close(loop))
        return km_fail(err, KM_E_SYSTEM, "the upstream client left something open");
    *status = call.status;
    *err = call.error;
    return (km_status){err->code};
}
