#include "proxy/relay.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/allowance.h"
#include "proxy/record.h"
#include "proxy/route.h"

typedef struct side {
    struct relay *relay;
    km_stream *stream;
    struct side *other;
    uint64_t bytes; /* that came from it */
    bool has_ended;
} side;

typedef struct relay {
    km_server base;
    const km_client *client;
    const km_server_events *events;
    void *owner;
    const char *protocol;
    uint64_t started_ms;

    km_verdict verdict;
    bool was_escalated;
    km_receipt receipt; /* its job also resumes the search for a way */
    km_route route;
    km_tunnel *tunnel;
    side inner, outer;
    km_job thaw_job;
} relay;

static void record_close(const relay *self, const char *cause) {
    km_run *run = self->client->run;
    km_run_record(run, "close");
    km_client_add_to_record(self->client);
    if (self->route.has_address)
        km_record_word(run->chain, "address", km_address_format(&self->route.address).text);
    km_run_record_transfer(run, self->inner.bytes, self->outer.bytes, self->started_ms, cause);
    km_run_commit(run, NULL);
}

/* `cause` is NULL if both sides ended in order. Otherwise both are reset, as one of them was. */
static void finish(relay *self, const char *cause) {
    if (self->verdict.decision == KM_ALLOW)
        record_close(self, cause);
    km_close_mode mode = cause == NULL ? KM_CLOSE_CLEAN : KM_CLOSE_RESET;
    km_stream_close(self->inner.stream, mode);
    if (self->outer.stream != NULL)
        km_stream_close(self->outer.stream, mode);
    if (self->tunnel != NULL)
        km_tunnel_cancel(self->tunnel);
    km_job_cancel(&self->receipt.job);
    km_job_cancel(&self->thaw_job);
    self->events->on_close(self->owner);
    free(self);
}

static bool is_delivering(const km_server *base) {
    const relay *self = KM_OWNER(base, relay, base);
    return !self->inner.has_ended || km_stream_has_unsent(self->outer.stream);
}

/* A reset would discard what the kernel has yet to send for a client that ended in order. */
static void abort_relay(km_server *base, const km_error *why) {
    finish(KM_OWNER(base, relay, base), is_delivering(base) ? why->reason : NULL);
}

/* While the run is on hold, what it had queued in the kernel stays there. */
static void pace(side *source) {
    relay *self = source->relay;
    km_hold *hold = &self->client->run->hold;
    bool is_held = source == &self->inner && hold->is_on;
    if (is_held)
        km_queue_add(&hold->waiting, &self->thaw_job);
    km_stream_set_reading(source->stream, !is_held && !km_stream_is_full(source->other->stream));
}

static void on_thaw(km_job *job) {
    pace(&KM_OWNER(job, relay, thaw_job)->inner);
}

static size_t on_data(void *owner, km_slice data) {
    side *source = owner;
    relay *self = source->relay;
    km_error err;
    if (source == &self->inner &&
        km_failed(km_allowance_spend_upload(self->client, &self->client->host, data.len, &err))) {
        finish(self, err.reason);
        return data.len;
    }
    source->bytes += data.len;
    km_buffer_add(km_stream_output(source->other->stream), data);
    pace(source);
    return data.len;
}

static void on_drain(void *owner) {
    const side *destination = owner;
    pace(destination->other);
}

static void on_eof(void *owner, bool is_confirmed) {
    side *source = owner;
    source->has_ended = true;
    km_stream_end(source->other->stream, is_confirmed);
    if (source->other->has_ended)
        finish(source->relay, NULL);
}

static void on_error(void *owner, const char *cause) {
    const side *broken = owner;
    KM_AUTO(km_free_drop)
    char *reason =
        km_format("the %s broke off: %s", broken == &broken->relay->inner ? "client" : "origin", cause);
    finish(broken->relay, reason);
}

static const km_stream_events side_events = {
    .on_data = on_data, .on_eof = on_eof, .on_drain = on_drain, .on_error = on_error};

static void record_decision(relay *self, void (*then)(km_job *job)) {
    self->receipt.job.run = then;
    km_client_record(self->client, &self->client->host, &self->verdict, self->protocol,
                     self->route.has_address ? &self->route.address : NULL, &self->receipt);
}

static void on_refusal_recorded(km_job *job) {
    finish(KM_OWNER(job, relay, receipt.job), "refused");
}

static void refuse(relay *self) {
    record_decision(self, on_refusal_recorded);
    km_run_count_denial(
        self->client->run,
        &(km_denial){.verdict = &self->verdict,
                     .host = &self->client->host,
                     .port = self->client->port,
                     .process = &self->client->process,
                     .private_address = self->route.has_address ? &self->route.address : NULL});
}

static void on_connected(void *owner, km_stream *stream, const km_address *address) {
    relay *self = owner;
    self->tunnel = NULL;
    self->route.address = *address;
    self->route.has_address = true;
    self->outer.stream = stream;
    km_stream_own(stream, &side_events, &self->outer);
    pace(&self->inner);
}

static void on_connect_failed(void *owner, const km_error *err) {
    relay *self = owner;
    self->tunnel = NULL;
    km_verdict_deny(&self->verdict, err->code, "%s", err->reason);
    refuse(self);
}

static km_flow find_way(relay *self) {
    if (!km_run_is_recorded(self->client->run, &self->receipt)) {
        km_verdict_deny(&self->verdict, KM_E_AUDIT_UNAVAILABLE, KM_UNRECORDED_REASON);
        return KM_FLOW_REFUSE;
    }
    km_flow flow = km_route_survey(&self->route);
    return flow == KM_FLOW_NEXT ? km_route_find(&self->route) : flow;
}

static void on_resume(km_job *job) {
    static const km_dial_events events = {on_connected, on_connect_failed};
    relay *self = KM_OWNER(job, relay, receipt.job);
    const km_client *client = self->client;
    km_flow flow = find_way(self);
    if (flow == KM_FLOW_REFUSE)
        refuse(self);
    else if (flow == KM_FLOW_NEXT)
        self->tunnel = km_tunnel_start(&client->run->share, &client->host, client->port, &self->route.way,
                                       &events, self);
}

static bool is_still_allowed(relay *self, const km_verdict *former) {
    const km_client *client = self->client;
    km_verdict *verdict = &self->verdict;
    km_decide_connection(client->run->task, &client->host, client->port, verdict);
    if (verdict->decision == KM_ESCALATE && !self->was_escalated)
        km_verdict_deny(verdict, KM_E_APPROVAL_NEEDED,
                        "the connection now needs approval, which it doesn't have");
    else if (verdict->decision != KM_DENY && verdict->protocol != former->protocol)
        km_verdict_deny(verdict, KM_E_PROTOCOL_NOT_ALLOWED,
                        "%s is now allowed on this port only as protocol %s", client->host.text,
                        km_protocol_name(verdict->protocol));
    return verdict->decision != KM_DENY && km_route_still_holds(&self->route);
}

void km_relay_review(km_server *server) {
    relay *self = KM_OWNER(server, relay, base);
    km_verdict former = self->verdict;
    if (former.decision == KM_DENY)
        return;
    bool is_allowed = is_still_allowed(self, &former);
    if (!is_allowed)
        refuse(self);
    self->verdict = former;
    if (!is_allowed)
        finish(self, "the policy was reloaded, and no longer allows the connection");
}

km_server *km_relay_serve(const km_client *client, km_stream *stream, const km_verdict *verdict,
                          const km_server_events *events, void *owner) {
    relay *self = KM_NEW(relay);
    *self = (relay){.base = {abort_relay, is_delivering},
                    .client = client,
                    .events = events,
                    .owner = owner,
                    .protocol = km_protocol_name(verdict->protocol),
                    .started_ms = km_loop_now_ms(&client->run->worker->loop),
                    .verdict = *verdict,
                    .was_escalated = verdict->decision == KM_ESCALATE,
                    .thaw_job.run = on_thaw,
                    .route = {.run = client->run,
                              .host = &client->host,
                              .job = &self->receipt.job,
                              .verdict = &self->verdict},
                    .inner = {.relay = self, .stream = stream, .other = &self->outer},
                    .outer = {.relay = self, .other = &self->inner}};
    km_stream_own(stream, &side_events, &self->inner);
    km_stream_set_reading(stream, false);
    km_error err;
    if (km_failed(km_allowance_spend_request(client, &client->host, client->host.len, &err)))
        on_connect_failed(self, &err);
    else
        record_decision(self, on_resume);
    return &self->base;
}
