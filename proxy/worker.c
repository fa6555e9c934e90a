#include "proxy/worker.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <utlist.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/fleet.h"

static void retire(km_worker *worker) {
    km_watch_free(worker->mailbox.watch);
    worker->mailbox.watch = NULL;
    km_edition_release(worker->edition);
    worker->edition = NULL;
}

static void on_mail(void *owner, int events) {
    (void)events;
    km_worker *worker = owner;
    eventfd_t rings = 0;
    eventfd_read(worker->mailbox.bell, &rings);
    pthread_mutex_lock(&worker->mailbox.lock);
    km_letter *letter = worker->mailbox.letters;
    worker->mailbox.letters = NULL;
    pthread_mutex_unlock(&worker->mailbox.lock);
    for (km_letter *next = NULL; letter != NULL; letter = next) {
        next = letter->next;
        letter->open(letter, worker);
        km_fleet_let_go(worker->fleet);
    }
    if (km_fleet_is_over(worker->fleet))
        retire(worker);
}

void km_worker_wake(km_worker *worker) {
    eventfd_write(worker->mailbox.bell, 1);
}

void km_worker_post(km_worker *worker, km_letter *letter) {
    km_fleet_hold(worker->fleet);
    pthread_mutex_lock(&worker->mailbox.lock);
    DL_APPEND(worker->mailbox.letters, letter);
    pthread_mutex_unlock(&worker->mailbox.lock);
    km_worker_wake(worker);
}

static KM_RESULT open_mailbox(km_worker *worker, km_error *err) {
    pthread_mutex_init(&worker->mailbox.lock, NULL);
    worker->mailbox.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->mailbox.bell >= 0)
        worker->mailbox.watch = km_watch_new(&worker->loop, worker->mailbox.bell, on_mail, worker);
    if (worker->mailbox.watch == NULL)
        return km_fail_errno(err, "cannot set up a worker");
    km_watch_set(worker->mailbox.watch, UV_READABLE);
    return KM_OK;
}

KM_RESULT km_worker_new(km_fleet *fleet, size_t index, km_worker **out, km_error *err) {
    KM_AUTO(km_free_drop) km_worker *made = KM_NEW(km_worker);
    KM_TRY(km_loop_open(&made->loop, err));
    km_worker *worker = made;
    made = NULL;
    worker->fleet = fleet;
    worker->index = index;
    km_journal_open(&worker->journal, &worker->loop, fleet->log_fd);
    km_status status = open_mailbox(worker, err);
    if (km_failed(status))
        km_worker_free(worker);
    else
        *out = worker;
    return status;
}

KM_RESULT km_worker_adopt(km_worker *worker, km_edition *edition, km_error *err) {
    km_status status = km_edition_install(edition, &worker->loop, err);
    km_edition_release(km_failed(status) ? edition : worker->edition);
    if (km_failed(status))
        return status;
    worker->edition = edition;
    km_journal_follow(&worker->journal, edition->policy, &edition->log_key);
    return KM_OK;
}

bool km_worker_free(km_worker *worker) {
    retire(worker);
    bool was_empty = km_loop_close(&worker->loop);
    km_journal_close(&worker->journal);
    km_meters_drop(&worker->meters);
    km_fd_drop(&worker->mailbox.bell);
    pthread_mutex_destroy(&worker->mailbox.lock);
    free(worker);
    return was_empty;
}

static void on_notice(km_job *job) {
    km_resident *resident = KM_OWNER(job, km_resident, job);
    if (resident->worker->is_closing)
        resident->on_evict(resident);
    else if (resident->on_drain != NULL)
        resident->on_drain(resident);
}

void km_resident_move_in(km_resident *resident, km_worker *worker) {
    resident->worker = worker;
    resident->job.run = on_notice;
    DL_APPEND(worker->residents, resident);
    km_fleet_hold(worker->fleet);
    if (worker->is_draining || worker->is_closing)
        km_defer(&worker->loop, KM_PHASE_WORK, &resident->job);
}

void km_resident_leave(km_resident *resident) {
    km_worker *worker = resident->worker;
    if (worker == NULL)
        return;
    km_job_cancel(&resident->job);
    DL_DELETE(worker->residents, resident);
    resident->worker = NULL;
    km_fleet_let_go(worker->fleet);
}

void km_worker_give_notice(km_worker *worker) {
    for (km_resident *resident = worker->residents; resident != NULL; resident = resident->next)
        km_defer(&worker->loop, KM_PHASE_WORK, &resident->job);
}
