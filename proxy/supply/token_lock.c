#include "proxy/supply/token_lock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/memory.h"

enum { KEEPER_SLACK_MS = 5000 };

struct km_token_lock {
    km_supply *supply;
    void *owner;
    km_locked_fn *on_locked;
    km_saved_fn *on_saved; /* NULL until a save is asked for */
    km_timer *timer;
    int socket; /* the keeper's child holds the lock while this is open */
    km_watch *watch;
};

static void on_silence(void *owner) {
    km_token_lock *lock = owner;
    km_error err;
    km_error_set(&err, KM_E_SECRET_UNAVAILABLE, "keymoat's keeper process did not answer");
    km_keeper_cancel(lock->supply->run->edition->keeper, lock);
    if (lock->on_saved == NULL) {
        lock->on_locked(lock->owner, NULL, &err);
        return;
    }
    km_watch_set(lock->watch, 0);
    lock->on_saved(lock->owner, &err);
}

static void on_readable(void *owner, int events) {
    (void)events;
    km_token_lock *lock = owner;
    km_error outcome;
    ssize_t got = recv(lock->socket, &outcome, sizeof outcome, 0);
    if (got < 0 && errno == EAGAIN)
        return;
    if (got != (ssize_t)sizeof outcome)
        km_error_set(&outcome, KM_E_SYSTEM, "keymoat's keeper process has ended");
    km_timer_stop(lock->timer);
    km_watch_set(lock->watch, 0);
    lock->on_saved(lock->owner, outcome.code != KM_E_NONE ? &outcome : NULL);
}

static KM_RESULT take_answer(km_token_lock *lock, km_keeper_answer *answer, km_reading *reading,
                             km_error *err) {
    KM_TRY(km_keeper_answer_reading(answer, reading, err));
    if (answer->fds.count != 2)
        return km_fail(err, KM_E_SYSTEM, "the keeper's answer lacks the lock");
    lock->socket = km_fd_take(&answer->fds.items[1]);
    lock->watch = km_watch_new(&lock->supply->run->worker->loop, lock->socket, on_readable, lock);
    return lock->watch != NULL ? KM_OK : km_fail_errno(err, "cannot watch the lock's socket");
}

static void on_answer(void *owner, km_keeper_answer *answer) {
    km_token_lock *lock = owner;
    KM_AUTO(km_reading_drop) km_reading reading = {0};
    km_error err;
    km_timer_stop(lock->timer);
    bool has_failed = km_failed(take_answer(lock, answer, &reading, &err));
    lock->on_locked(lock->owner, has_failed ? NULL : &reading, has_failed ? &err : NULL);
}

km_token_lock *km_token_lock_new(km_supply *supply, km_locked_fn *on_locked, void *owner) {
    const km_run *run = supply->run;
    km_token_lock *lock = KM_NEW(km_token_lock);
    *lock = (km_token_lock){.supply = supply, .owner = owner, .on_locked = on_locked, .socket = -1};
    lock->timer = km_timer_new(&run->worker->loop, on_silence, lock);
    km_timer_start(lock->timer, supply->spec->timeout_ms + KEEPER_SLACK_MS);
    km_keeper_request request = {.ask = KM_ASK_TOKEN_LOCK,
                                 .index = (uint32_t)(supply->spec - run->policy->secrets)};
    km_keeper_ask(run->edition->keeper, request, on_answer, lock);
    return lock;
}

/* If it can't be sent, the socket reads as closed. */
void km_token_lock_save(km_token_lock *lock, const km_secret *token, km_saved_fn *on_saved) {
    KM_AUTO(km_buffer_drop) km_buffer packet = {0};
    km_secret_emit(token, &packet);
    if (km_socket_send(lock->socket, km_buffer_slice(&packet), NULL) < 0)
        shutdown(lock->socket, SHUT_RDWR);
    lock->on_saved = on_saved;
    km_watch_set(lock->watch, UV_READABLE);
    km_timer_start(lock->timer, lock->supply->spec->timeout_ms + KEEPER_SLACK_MS);
}

void km_token_lock_free(km_token_lock *lock) {
    if (lock == NULL)
        return;
    km_keeper_cancel(lock->supply->run->edition->keeper, lock);
    km_timer_free(lock->timer);
    if (lock->watch != NULL)
        km_watch_free(lock->watch);
    km_fd_drop(&lock->socket);
    free(lock);
}
