#include "proxy/wire/loop.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"

struct km_timer {
    uv_timer_t handle;
    void (*on_expiry)(void *owner);
};

struct km_watch {
    uv_poll_t handle;
    km_watch_fn *on_ready;
    int events;
};

void km_job_cancel(km_job *job) {
    if (job->queue == NULL)
        return;
    DL_DELETE(job->queue->first, job);
    job->queue = NULL;
}

void km_queue_add(km_queue *queue, km_job *job) {
    if (job->queue == queue)
        return;
    km_job_cancel(job);
    DL_APPEND(queue->first, job);
    job->queue = queue;
}

void km_queue_wake(km_queue *queue, km_loop *loop) {
    while (queue->first != NULL)
        km_defer(loop, KM_PHASE_WORK, queue->first);
}

static void finish_turn(km_loop *loop) {
    loop->turn++;
    loop->large_reads = 0;
    for (size_t phase = 0; phase < KM_PHASE_COUNT;) {
        km_job *job = loop->phases[phase].first;
        if (job == NULL) {
            phase++;
            continue;
        }
        km_job_cancel(job);
        job->run(job);
        phase = 0;
    }
}

static void on_next_turn(uv_idle_t *handle) {
    km_loop *loop = KM_OWNER(handle, km_loop, no_wait);
    uv_idle_stop(handle);
    km_queue_wake(&loop->next_turn, loop);
}

void km_defer_to_next_turn(km_loop *loop, km_job *job) {
    km_queue_add(&loop->next_turn, job);
    uv_idle_start(&loop->no_wait, on_next_turn);
}

static void on_before_poll(uv_prepare_t *handle) {
    finish_turn(KM_OWNER(handle, km_loop, before_poll));
}

static void on_after_poll(uv_check_t *handle) {
    finish_turn(KM_OWNER(handle, km_loop, after_poll));
}

KM_RESULT km_loop_open(km_loop *loop, km_error *err) {
    int failure = uv_loop_init(&loop->uv);
    if (failure < 0)
        return km_fail(err, KM_E_SYSTEM, "cannot start the event loop: %s", uv_strerror(failure));
    uv_prepare_init(&loop->uv, &loop->before_poll);
    uv_prepare_start(&loop->before_poll, on_before_poll);
    uv_unref((uv_handle_t *)&loop->before_poll);
    uv_idle_init(&loop->uv, &loop->no_wait);
    uv_check_init(&loop->uv, &loop->after_poll);
    uv_check_start(&loop->after_poll, on_after_poll);
    uv_unref((uv_handle_t *)&loop->after_poll);
    return KM_OK;
}

void km_loop_run(km_loop *loop) {
    do {
        uv_run(&loop->uv, UV_RUN_DEFAULT);
        finish_turn(loop);
    } while (uv_loop_alive(&loop->uv));
}

bool km_loop_close(km_loop *loop) {
    finish_turn(loop);
    uv_close((uv_handle_t *)&loop->before_poll, NULL);
    uv_close((uv_handle_t *)&loop->after_poll, NULL);
    uv_close((uv_handle_t *)&loop->no_wait, NULL);
    uv_run(&loop->uv, UV_RUN_NOWAIT);
    return uv_loop_close(&loop->uv) == 0;
}

/* The handle is the first member of both wrappers. */
static void on_handle_closed(uv_handle_t *handle) {
    free(handle);
}

km_timer *km_timer_new(km_loop *loop, void (*on_expiry)(void *owner), void *owner) {
    km_timer *timer = KM_NEW(km_timer);
    uv_timer_init(&loop->uv, &timer->handle);
    timer->handle.data = owner;
    timer->on_expiry = on_expiry;
    return timer;
}

static void on_timer(uv_timer_t *handle) {
    KM_OWNER(handle, km_timer, handle)->on_expiry(handle->data);
}

void km_timer_start(km_timer *timer, uint64_t after_ms) {
    uv_timer_start(&timer->handle, on_timer, after_ms, 0);
}

void km_timer_stop(km_timer *timer) {
    uv_timer_stop(&timer->handle);
}

void km_timer_free(km_timer *timer) {
    if (timer != NULL)
        uv_close((uv_handle_t *)&timer->handle, on_handle_closed);
}

km_watch *km_watch_new(km_loop *loop, int fd, km_watch_fn *on_ready, void *owner) {
    km_watch *watch = KM_NEW(km_watch);
    int failure = uv_poll_init(&loop->uv, &watch->handle, fd);
    if (failure < 0) {
        free(watch);
        errno = -failure;
        return NULL;
    }
    watch->handle.data = owner;
    watch->on_ready = on_ready;
    return watch;
}

static void on_poll(uv_poll_t *handle, int status, int events) {
    km_watch *watch = KM_OWNER(handle, km_watch, handle);
    if (status < 0) { /* libuv has stopped the handle; the owner's next read or write finds the cause */
        events = watch->events;
        uv_poll_start(handle, events, on_poll);
    }
    watch->on_ready(handle->data, events);
}

void km_watch_set(km_watch *watch, int events) {
    if (events == watch->events)
        return;
    watch->events = events;
    uv_poll_start(&watch->handle, events, on_poll);
}

void km_watch_free(km_watch *watch) {
    if (watch != NULL)
        uv_close((uv_handle_t *)&watch->handle, on_handle_closed);
}
