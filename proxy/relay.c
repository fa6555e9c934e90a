#include "proxy/relay.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/allowance.h"
#include "proxy/record.h"
#include "proxy/relay_state.h"

static void record_close(const km_relay *self, const char *cause) {
    km_run *run = self->client->run;
    km_run_record(run, "close");
    km_client_add_to_record(self->client);
    if (self->route.has_address)
        km_record_word(run->chain, "address", km_address_format(&self->route.address).text);
    km_run_record_transfer(run, self->inner.bytes, self->outer.bytes, self->started_ms, cause);
    km_run_commit(run, NULL);
}

void km_relay_finish(km_relay *self, const char *cause) {
    km_approval_abandon(&self->approval, cause != NULL ? cause : "the connection ended");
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
    const km_relay *self = KM_OWNER(base, km_relay, base);
    return !self->inner.has_ended || km_stream_has_unsent(self->outer.stream);
}

/* A reset would discard what the kernel has yet to send for a client that ended in order. */
static void abort_relay(km_server *base, const km_error *why) {
    km_relay_finish(KM_OWNER(base, km_relay, base), is_delivering(base) ? why->reason : NULL);
}

/* While the run is on hold, what it had queued in the kernel stays there. */
static void pace(km_relay_side *source) {
    km_relay *self = source->relay;
    km_hold *hold = &self->client->run->hold;
    bool is_held = source == &self->inner && hold->is_on;
    if (is_held)
        km_queue_add(&hold->waiting, &self->thaw_job);
    km_stream_set_reading(source->stream, !is_held && !km_stream_is_full(source->other->stream));
}

static void on_thaw(km_job *job) {
    pace(&KM_OWNER(job, km_relay, thaw_job)->inner);
}

static size_t on_data(void *owner, km_slice data) {
    km_relay_side *source = owner;
    km_relay *self = source->relay;
    km_error err;
    if (source == &self->inner &&
        km_failed(km_allowance_spend_upload(self->client, &self->client->host, data.len, &err))) {
        km_relay_finish(self, err.reason);
        return data.len;
    }
    source->bytes += data.len;
    km_buffer_add(km_stream_output(source->other->stream), data);
    pace(source);
    return data.len;
}

static void on_drain(void *owner) {
    const km_relay_side *destination = owner;
    pace(destination->other);
}

static void on_eof(void *owner, bool is_confirmed) {
    km_relay_side *source = owner;
    source->has_ended = true;
    km_stream_end(source->other->stream, is_confirmed);
    if (source->other->has_ended)
        km_relay_finish(source->relay, NULL);
}

static void on_error(void *owner, const char *cause) {
    const km_relay_side *broken = owner;
    KM_AUTO(km_free_drop)
    char *reason =
        km_format("the %s broke off: %s", broken == &broken->relay->inner ? "client" : "origin", cause);
    km_relay_finish(broken->relay, reason);
}

static const km_stream_events side_events = {
    .on_data = on_data, .on_eof = on_eof, .on_drain = on_drain, .on_error = on_error};

void km_relay_join(km_relay *self, km_stream *origin) {
    self->outer.stream = origin;
    km_stream_own(origin, &side_events, &self->outer);
    pace(&self->inner);
}

km_server *km_relay_serve(const km_client *client, km_stream *stream, const km_verdict *verdict,
                          const km_server_events *events, void *owner) {
    km_relay *self = KM_NEW(km_relay);
    *self = (km_relay){.base = {abort_relay, is_delivering},
                       .client = client,
                       .events = events,
                       .owner = owner,
                       .protocol = km_protocol_name(verdict->protocol),
                       .started_ms = km_loop_now_ms(&client->run->worker->loop),
                       .verdict = *verdict,
                       .thaw_job.run = on_thaw,
                       .route = {.run = client->run,
                                 .host = &client->host,
                                 .job = &self->receipt.job,
                                 .verdict = &self->verdict},
                       .inner = {.relay = self, .stream = stream, .other = &self->outer},
                       .outer = {.relay = self, .other = &self->inner}};
    km_stream_own(stream, &side_events, &self->inner);
    km_stream_set_reading(stream, false);
    km_relay_begin(self);
    return &self->base;
}
