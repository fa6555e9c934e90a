#include "proxy/door.h"

#include <errno.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/fleet.h"
#include "proxy/gateway/lobby.h"
#include "proxy/judge/door.h"
#include "proxy/metrics/endpoint.h"
#include "proxy/session.h"

enum { BATCH = 32, RETRY_MS = 100 };

typedef struct {
    km_door_host *welcome;
    bool shuts_for_drain; /* the others serve the runs that are left, and those who watch them */
} door_role;

static const door_role roles[KM_DOOR_COUNT] = {
    [KM_DOOR_CONTROL] = {km_session_welcome, false},
    [KM_DOOR_PROXY] = {km_lobby_welcome, true},
    [KM_DOOR_RETURN] = {km_return_welcome, false},
    [KM_DOOR_METRICS] = {km_metrics_welcome, false},
};

typedef struct {
    km_resident resident;
    const door_role *role;
    int socket;
    km_watch *watch;
    km_timer *retry;
} door;

static void on_retry(void *owner) {
    const door *self = owner;
    km_watch_set(self->watch, UV_READABLE);
}

/* True if more may be waiting. */
static bool accept_batch(door *self) {
    for (size_t i = 0; i < BATCH; i++) {
        int accepted = accept4(self->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (accepted >= 0) {
            self->role->welcome(self->resident.worker, accepted);
        } else if (errno == EAGAIN) {
            return false;
        } else if (errno != ECONNABORTED && errno != EINTR) {
            /* Out of descriptors or memory. The connection stays queued, so trying at once would spin. */
            km_watch_set(self->watch, 0);
            km_timer_start(self->retry, RETRY_MS);
            return false;
        }
    }
    return true;
}

static void on_knock(void *owner, int events) {
    (void)events;
    accept_batch(owner);
}

static void shut(km_resident *resident) {
    door *self = KM_OWNER(resident, door, resident);
    km_timer_free(self->retry);
    km_watch_free(self->watch);
    km_fd_drop(&self->socket);
    if (resident->worker != NULL && self->role->shuts_for_drain)
        atomic_fetch_sub(&resident->worker->fleet->arrivals, 1);
    km_resident_leave(resident);
    free(self);
}

/* Those who are queued believe themselves connected. */
static void let_in_and_shut(km_resident *resident) {
    for (size_t i = 0; i < SOMAXCONN / BATCH && accept_batch(KM_OWNER(resident, door, resident)); i++)
        continue;
    shut(resident);
}

static KM_RESULT open_door(km_worker *worker, const door_role *role, int socket, km_error *err) {
    door *self = KM_NEW(door);
    *self = (door){.resident = {.on_drain = role->shuts_for_drain ? let_in_and_shut : NULL, .on_evict = shut},
                   .role = role,
                   .socket = socket,
                   .watch = km_watch_new(&worker->loop, socket, on_knock, self)};
    if (self->watch == NULL) {
        km_error_set_errno(err, "cannot watch a listening socket");
        shut(&self->resident);
        return (km_status){err->code};
    }
    self->retry = km_timer_new(&worker->loop, on_retry, self);
    km_watch_set(self->watch, UV_READABLE);
    if (role->shuts_for_drain)
        atomic_fetch_add(&worker->fleet->arrivals, 1);
    km_resident_move_in(&self->resident, worker);
    return KM_OK;
}

KM_RESULT km_doors_open(km_worker *worker, km_doors *doors, km_error *err) {
    socklen_t size = sizeof worker->fleet->listening;
    if (doors->sockets[KM_DOOR_PROXY] >= 0 &&
        getsockname(doors->sockets[KM_DOOR_PROXY], &worker->fleet->listening.any, &size) < 0)
        return km_fail_errno(err, "cannot tell the address of --listen");
    for (size_t kind = 0; kind < KM_DOOR_COUNT; kind++) {
        if (doors->sockets[kind] < 0)
            continue;
        if (roles[kind].welcome == NULL)
            return km_fail(err, KM_E_USAGE, "this version of keymoat can't serve one of those addresses");
        KM_TRY(open_door(worker, &roles[kind], km_fd_take(&doors->sockets[kind]), err));
    }
    return KM_OK;
}

void km_doors_drop(km_doors *doors) {
    for (size_t kind = 0; kind < KM_DOOR_COUNT; kind++)
        km_fd_drop(&doors->sockets[kind]);
}
