#include "proxy/server/steward.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "proxy/house.h"
#include "proxy/server/log_rotation.h"
#include "proxy/server/reload.h"
#include "proxy/server/steering.h"

enum { DRAIN_STEP_MS = 20, ROTATION_STEP_MS = 100, ROTATION_RETRY_MS = 60000, STACK_BYTES = 8 << 20 };

typedef struct {
    km_fleet *fleet;
    int supervisor, keeper;
    km_inbox inbox;
    uint64_t drain_ms;
    uint64_t stop_at_ms; /* 0 until it drains */
    uint64_t rotation_retry_at_ms;
} steward;

static uint64_t now_ms(void) {
    return uv_hrtime() / 1000000;
}

static KM_RESULT tell(int supervisor, km_status status, km_error *err) {
    KM_AUTO(km_json_drop) json_t *outcome = km_steering_outcome(status, err);
    return km_message_send(supervisor, outcome, NULL, err);
}

void km_steward_refuse(int supervisor_socket, const km_error *why) {
    km_error err = *why;
    if (km_failed(tell(supervisor_socket, (km_status){why->code}, &err)))
        km_say("%s", why->reason);
}

static KM_RESULT obey(steward *self, const json_t *message, km_error *err) {
    km_slice op = km_slice_of(json_string_value(json_object_get(message, "op")));
    if (km_slice_eq(op, KM_SLICE(KM_STEER_DRAIN))) {
        self->stop_at_ms = now_ms() + self->drain_ms;
        km_fleet_drain(self->fleet);
    } else if (km_slice_eq(op, KM_SLICE(KM_STEER_STOP))) {
        self->stop_at_ms = now_ms();
    } else {
        km_status status = km_reload(self->fleet, message, &self->inbox.fds, &self->keeper, err);
        km_fds_drop(&self->inbox.fds);
        return tell(self->supervisor, status, err);
    }
    return KM_OK;
}

static void rotate_if_due(steward *self) {
    if (now_ms() >= self->rotation_retry_at_ms && km_log_is_due_to_rotate(self->fleet) &&
        !km_log_reopen(self->fleet, self->keeper))
        self->rotation_retry_at_ms = now_ms() + ROTATION_RETRY_MS;
}

static int step_ms(const steward *self) {
    if (self->stop_at_ms != 0)
        return DRAIN_STEP_MS;
    return self->fleet->rotate_bytes > 0 ? ROTATION_STEP_MS : -1;
}

static KM_RESULT hear(steward *self, km_error *err) {
    struct pollfd watched = {.fd = self->supervisor, .events = POLLIN};
    if (poll(&watched, 1, step_ms(self)) <= 0)
        return KM_OK;
    KM_TRY(km_inbox_fill(&self->inbox, self->supervisor, err));
    for (;;) {
        KM_AUTO(km_json_drop) json_t *message = NULL;
        KM_TRY(km_inbox_take(&self->inbox, &message, err));
        if (message == NULL)
            return KM_OK;
        KM_TRY(obey(self, message, err));
    }
}

/* In this order, since an arrival counts until its run does. */
static bool has_work(km_fleet *fleet) {
    return atomic_load(&fleet->arrivals) > 0 || atomic_load(&fleet->runs) > 0;
}

static KM_RESULT attend(steward *self, km_error *err) {
    KM_TRY(tell(self->supervisor, KM_OK, err));
    while (self->stop_at_ms == 0 || (has_work(self->fleet) && now_ms() < self->stop_at_ms)) {
        KM_TRY(hear(self, err));
        rotate_if_due(self);
    }
    return KM_OK;
}

/* The house's own timers and sockets would keep the first loop running. */
static void *work(void *argument) {
    km_worker *worker = argument;
    while (worker->edition != NULL)
        uv_run(&worker->loop.uv, UV_RUN_ONCE);
    if (worker->index == 0)
        km_house_close(worker->fleet);
    km_loop_run(&worker->loop);
    return NULL;
}

static KM_RESULT start_threads(km_fleet *fleet, pthread_t *threads, km_error *err) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int failure = pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (size_t i = 0; failure == 0 && i < fleet->count; i++)
        failure = pthread_create(&threads[i], &attributes, work, fleet->workers[i]);
    pthread_attr_destroy(&attributes);
    errno = failure;
    return failure == 0 ? KM_OK : km_fail_errno(err, "cannot start %zu worker threads", fleet->count);
}

int km_steward_serve(km_fleet *fleet, int supervisor_socket, int keeper_socket, uint64_t drain_ms) {
    steward self = {
        .fleet = fleet, .supervisor = supervisor_socket, .keeper = keeper_socket, .drain_ms = drain_ms};
    pthread_t threads[KM_MAX_WORKERS] = {0};
    km_error err;
    if (km_failed(start_threads(fleet, threads, &err))) {
        km_steward_refuse(supervisor_socket, &err);
        _exit(EXIT_FAILURE);
    }
    bool is_orphaned = km_failed(attend(&self, &err));
    km_fleet_close(fleet);
    for (size_t i = 0; i < fleet->count; i++)
        pthread_join(threads[i], NULL);
    km_inbox_drop(&self.inbox);
    km_fd_drop(&self.keeper);
    return is_orphaned ? EXIT_FAILURE : EXIT_SUCCESS;
}
