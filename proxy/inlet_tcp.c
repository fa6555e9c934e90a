/* Accepts the sandbox's TCP connections, and finds out where each was going. */
#include <errno.h>
#include <netinet/tcp.h>

#include "base/memory.h"
#include "proxy/connection.h"
#include "proxy/inlet.h"

/* SO_ORIGINAL_DST and IP6T_SO_ORIGINAL_DST, whose kernel headers clash with the C library's. */
enum { ORIGINAL_DESTINATION = 80, RETRY_MS = 100 };

typedef struct {
    km_timer *retry;
} listener;

static void on_retry(void *owner) {
    km_inlet *inlet = owner;
    km_watch_set(inlet->watch, UV_READABLE);
}

/* The way to a sandbox loses nothing, so the cheapest congestion control will do. Any user may choose it. */
static KM_RESULT prepare(km_inlet *inlet, km_error *err) {
    (void)err;
    setsockopt(inlet->fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
    listener *state = inlet->state = KM_NEW(listener);
    state->retry = km_timer_new(&inlet->run->worker->loop, on_retry, inlet);
    return KM_OK;
}

static void drop_state(km_inlet *inlet) {
    const listener *state = inlet->state;
    km_timer_free(state->retry);
}

static void admit(km_inlet *inlet, int fd, const km_sockaddr *source) {
    km_sockaddr original = {0};
    socklen_t size = sizeof original;
    km_destination destination = {0};
    destination.is_known = getsockopt(fd, inlet->family == AF_INET ? SOL_IP : SOL_IPV6, ORIGINAL_DESTINATION,
                                      &original, &size) == 0 &&
                           km_sockaddr_split(&original.any, &destination.address, &destination.port) &&
                           km_sockaddr_split(&source->any, &destination.source, &destination.source_port);
    km_connection_begin(inlet->run, fd, &destination);
}

static bool take_batch(km_inlet *inlet) {
    for (size_t i = 0; i < KM_INLET_BATCH; i++) {
        km_sockaddr source = {0};
        socklen_t size = sizeof source;
        int fd = accept4(inlet->fd, &source.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            admit(inlet, fd, &source);
        } else if (errno == EAGAIN) {
            return false;
        } else if (errno != ECONNABORTED && errno != EINTR) {
            /* Out of descriptors or memory. The connection stays queued, so trying at once would spin. */
            const listener *state = inlet->state;
            km_watch_set(inlet->watch, 0);
            km_timer_start(state->retry, RETRY_MS);
            return false;
        }
    }
    return true;
}

const km_inlet_role km_inlet_tcp = {"tcp", SOCK_STREAM, false, prepare, take_batch, drop_state};
