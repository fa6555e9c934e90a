#include "proxy/notify.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/fetch.h"
#include "proxy/notify_message.h"
#include "proxy/record.h"

enum { MAX_QUEUED = 32, TIMEOUT_MS = 10000, LAST_CALL_MS = 3000 };
#define MAX_ANSWER_BYTES KM_KIB(256)

/* A run has one from its first message until it is closed. */
typedef struct km_notifier {
    km_run *run;
    km_resolver *resolver; /* the run's own goes when it is cut off, which is just when an alert is due */
    km_buffer queue[MAX_QUEUED];
    size_t first, count;
    km_fetch *fetch; /* one at a time */
    km_job send_job;
    uint64_t dropped, crowded_out; /* the second are those of the first that are not yet on record */
    uint64_t last_call_end_ms;     /* 0 until the run ends */
} km_notifier;

static void record_drops(km_run *run, uint64_t count, const char *reason) {
    if (count == 0)
        return;
    km_run_record(run, "notify");
    km_record_number(run->chain, "dropped", count);
    km_record_text(run->chain, "reason", km_slice_of(reason));
    km_run_commit(run, NULL);
}

static void record_crowding(km_notifier *self) {
    record_drops(self->run, self->crowded_out, "messages came faster than the hook took them");
    self->crowded_out = 0;
}

static km_buffer take_oldest(km_notifier *self) {
    km_buffer oldest = self->queue[self->first];
    self->queue[self->first] = (km_buffer){0};
    self->first = (self->first + 1) % MAX_QUEUED;
    self->count--;
    return oldest;
}

/* At a run's end there may be time for only one. */
static km_buffer take_next(km_notifier *self) {
    if (self->last_call_end_ms == 0)
        return take_oldest(self);
    km_buffer *slot = &self->queue[(self->first + --self->count) % MAX_QUEUED];
    km_buffer newest = *slot;
    *slot = (km_buffer){0};
    return newest;
}

static void drop_oldest(km_notifier *self) {
    km_buffer oldest = take_oldest(self);
    km_buffer_drop(&oldest);
    self->dropped++;
}

static void drop_queue(km_notifier *self, const char *reason) {
    record_crowding(self);
    record_drops(self->run, self->count, reason);
    while (self->count > 0)
        drop_oldest(self);
}

static void on_fetched(void *owner, const km_fetch_answer *answer) {
    km_notifier *self = owner;
    self->fetch = NULL;
    if (answer->status / 100 != 2) {
        KM_AUTO(km_free_drop) char *refusal = km_format("the hook answered %u", answer->status);
        self->dropped++;
        record_drops(self->run, 1, answer->status != 0 ? refusal : answer->error.reason);
    }
    km_defer(&self->run->worker->loop, KM_PHASE_WORK, &self->send_job);
}

static void on_send(km_job *job) {
    km_notifier *self = KM_OWNER(job, km_notifier, send_job);
    const km_token_url *hook = self->run->current->policy->notify;
    if (hook == NULL)
        drop_queue(self, "the policy names no hook any more");
    if (hook == NULL || self->fetch != NULL || self->count == 0)
        return;
    record_crowding(self);
    KM_AUTO(km_buffer_drop) km_buffer body = take_next(self);
    km_notify_write_end(self->dropped, &body);
    km_field type = {.name = KM_SLICE("content-type"), .value = KM_SLICE("application/json")};
    km_fetch_request request = {.host = &hook->host,
                                .port = hook->port,
                                .is_tls = hook->is_tls,
                                .method = KM_SLICE("POST"),
                                .target = km_slice_of(hook->target),
                                .fields = {&type, 1},
                                .body = km_buffer_slice(&body),
                                .purpose = "keymoat posts to the policy's notify hook",
                                .timeout_ms = TIMEOUT_MS,
                                .max_answer_bytes = MAX_ANSWER_BYTES,
                                .is_hook = true,
                                .resolver = self->resolver};
    self->fetch = km_fetch_start(self->run, &request, on_fetched, self);
}

/* Where to write the next message, or NULL if none is wanted. The newest stay: the last may be why a run
 * died. */
static km_buffer *make_room(km_run *run) {
    if (run->current->policy->notify == NULL || run->takes_no_notifications)
        return NULL;
    if (run->notifier == NULL) {
        run->notifier = KM_NEW(km_notifier);
        *run->notifier = (km_notifier){
            .run = run, .resolver = km_resolver_new(&run->worker->loop), .send_job.run = on_send};
    }
    km_notifier *self = run->notifier;
    if (self->count == MAX_QUEUED) {
        drop_oldest(self);
        self->crowded_out++;
    }
    km_defer(&run->worker->loop, KM_PHASE_WORK, &self->send_job);
    return &self->queue[(self->first + self->count++) % MAX_QUEUED];
}

void km_notify_alert(km_run *run, const char *signal, const char *action, const char *reason) {
    km_buffer *message = make_room(run);
    if (message != NULL)
        km_notify_write_alert(run, signal, action, reason, message);
}

void km_notify_pending(km_run *run, const km_pending_notice *notice) {
    km_buffer *message = make_room(run);
    if (message != NULL)
        km_notify_write_pending(run, notice, message);
}

void km_notify_close(km_run *run) {
    km_notifier *self = run->notifier;
    run->takes_no_notifications = true;
    if (self == NULL)
        return;
    if (self->fetch != NULL) {
        km_fetch_cancel(self->fetch);
        record_drops(run, 1, "the run ended before the hook answered");
    }
    drop_queue(self, "the run ended before they were sent");
    km_job_cancel(&self->send_job);
    km_resolver_free(self->resolver);
    free(self);
    run->notifier = NULL;
}

bool km_notify_finish(km_run *run) {
    km_notifier *self = run->notifier;
    uint64_t now_ms = km_loop_now_ms(&run->worker->loop);
    if (self != NULL && self->last_call_end_ms == 0)
        self->last_call_end_ms = now_ms + LAST_CALL_MS;
    if (self != NULL && (self->fetch != NULL || self->count > 0) && now_ms < self->last_call_end_ms)
        return false;
    km_notify_close(run);
    return true;
}
