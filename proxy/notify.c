#include "proxy/notify.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/fetch.h"
#include "proxy/notify_message.h"
#include "proxy/record.h"

enum { MAX_QUEUED = 32, TIMEOUT_MS = 10000, LAST_CALL_MS = 3000 };
#define MAX_ANSWER_BYTES KM_KIB(256)

typedef struct {
    km_buffer body;
    bool is_urgent; /* it tells of a freeze or a kill, which no flood of others may hide */
} message;

/* A run has one from its first message until it is closed. */
typedef struct km_notifier {
    km_run *run;
    km_resolver *resolver;     /* the run's own goes when it is cut off, which is just when an alert is due */
    message queue[MAX_QUEUED]; /* oldest first */
    size_t count;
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

static km_buffer take(km_notifier *self, size_t index) {
    km_buffer body = self->queue[index].body;
    memmove(&self->queue[index], &self->queue[index + 1], (--self->count - index) * sizeof(message));
    return body;
}

/* `count` if there is none. */
static size_t find_oldest(const km_notifier *self, bool is_urgent) {
    size_t index = 0;
    while (index < self->count && self->queue[index].is_urgent != is_urgent)
        index++;
    return index;
}

/* At a run's end there may be time for only one. */
static km_buffer take_next(km_notifier *self) {
    size_t urgent = find_oldest(self, true);
    if (urgent < self->count)
        return take(self, urgent);
    return take(self, self->last_call_end_ms == 0 ? 0 : self->count - 1);
}

static void drop_oldest(km_notifier *self) {
    size_t ordinary = find_oldest(self, false);
    km_buffer oldest = take(self, ordinary < self->count ? ordinary : 0);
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

/* Where to write the next message, or NULL if none is wanted. */
static km_buffer *make_room(km_run *run, bool is_urgent) {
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
    self->queue[self->count] = (message){.is_urgent = is_urgent};
    return &self->queue[self->count++].body;
}

void km_notify_alert(km_run *run, const char *signal, const char *action, const char *reason) {
    bool stops_run = strcmp(action, km_action_name(KM_ACTION_FREEZE)) == 0 ||
                     strcmp(action, km_action_name(KM_ACTION_KILL)) == 0;
    km_buffer *body = make_room(run, stops_run);
    if (body != NULL)
        km_notify_write_alert(run, signal, action, reason, body);
}

void km_notify_pending(km_run *run, const km_pending_notice *notice) {
    km_buffer *body = make_room(run, false);
    if (body != NULL)
        km_notify_write_pending(run, notice, body);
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
