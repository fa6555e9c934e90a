/* A worker's event loop, and the jobs that finish each of its turns.
 *
 * One rule keeps the proxy free of re-entrancy faults: a call made on an object never calls back before it
 * returns, and never frees. Both are left to a job. */
#pragma once

#include <uv.h>

#include "base/status.h"

typedef struct km_job km_job;

typedef struct {
    km_job *first;
} km_queue;

/* Embedded in its owner. It waits in at most one queue. */
struct km_job {
    void (*run)(km_job *job);
    km_queue *queue;
    km_job *prev, *next;
};

/* A phase's jobs run only when the earlier phases have none, so a turn's output leaves in few writes. */
typedef enum { KM_PHASE_WORK, KM_PHASE_SEND, KM_PHASE_TIDY, KM_PHASE_COUNT } km_phase;

typedef struct {
    uv_loop_t uv;
    uv_prepare_t before_poll;
    uv_check_t after_poll;
    uv_idle_t no_wait; /* runs while jobs wait for the next turn */
    km_queue phases[KM_PHASE_COUNT], next_turn;
    uint64_t turn;
    unsigned large_reads; /* in this turn */
    /* Every socket is read into these, so an idle connection needs no buffer. */
    char received[KM_KIB(256)];
    char decrypted[KM_KIB(256 + 17)]; /* a read may also complete a record that an earlier one began */
} km_loop;

KM_RESULT km_loop_open(km_loop *loop, km_error *err);
/* Returns when no watch or timer is active. */
void km_loop_run(km_loop *loop);
/* False if a watch or timer was never freed. */
bool km_loop_close(km_loop *loop);

/* Monotonic, and the same throughout a turn. */
static inline uint64_t km_loop_now_ms(const km_loop *loop) {
    return uv_now(&loop->uv);
}

/* Moves the job to the back of `queue`, unless it is in that queue already. */
void km_queue_add(km_queue *queue, km_job *job);
/* Has all of the queue's jobs run in this turn. */
void km_queue_wake(km_queue *queue, km_loop *loop);
void km_job_cancel(km_job *job);

static inline void km_defer(km_loop *loop, km_phase phase, km_job *job) {
    km_queue_add(&loop->phases[phase], job);
}

/* Replaces whatever the job was to do with `destroy`, run when nothing on the stack can refer to its owner.
 */
static inline void km_defer_destroy(km_loop *loop, km_job *job, void (*destroy)(km_job *job)) {
    job->run = destroy;
    km_defer(loop, KM_PHASE_WORK, job);
}

/* After other sockets have been heard. */
void km_defer_to_next_turn(km_loop *loop, km_job *job);

/* Timers and watches hide libuv's two-step close: once freed, they never call their owner again. */
typedef struct km_timer km_timer;
km_timer *km_timer_new(km_loop *loop, void (*on_expiry)(void *owner), void *owner);
void km_timer_start(km_timer *timer, uint64_t after_ms);
void km_timer_stop(km_timer *timer);
void km_timer_free(km_timer *timer);

/* `events` are UV_READABLE and UV_WRITABLE. An error on the descriptor is reported as all that were wanted.
 */
typedef struct km_watch km_watch;
typedef void km_watch_fn(void *owner, int events);
/* Makes `fd` non-blocking. It stays the caller's, to close after the watch is freed. NULL sets errno. */
km_watch *km_watch_new(km_loop *loop, int fd, km_watch_fn *on_ready, void *owner);
void km_watch_set(km_watch *watch, int events);
void km_watch_free(km_watch *watch);
