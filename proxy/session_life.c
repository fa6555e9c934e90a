/* A session's arrival on a worker, and its end. */
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/milestones.h"
#include "proxy/session.h"
#include "proxy/session_state.h"

enum {
    /* Any user may connect. One whom the policy doesn't name, or who has too many connections, gets just
     * long enough to be told so. */
    MAX_STRANGERS = 16,
    STRANGER_MS = 2000,
    /* Only `start` and `exec` need more. A run keeps what `open` brings, and any user could have it parsed.
     */
    MAX_BYTES_WITHOUT_RUN = 128 << 10,
    LEAVING_MS = 3000, /* for a launcher to kill its sandbox and send `finish` */
};

static void destroy(km_session *session) {
    km_fleet *fleet = session->worker->fleet;
    atomic_fetch_sub(&session->worker->sessions, 1);
    if (session->is_stranger)
        atomic_fetch_sub(&fleet->strangers, 1);
    if (session->is_lone_launcher)
        km_fleet_close(fleet);
    km_stake_close(&session->seat);
    km_resident_leave(&session->resident);
    free(session);
}

static void on_run_abandoned(km_job *job) {
    km_session *session = KM_OWNER(job, km_session, receipt.job);
    if (session->stage == KM_RUN_STARTED)
        km_milestone_exit(session->run, -1, session->end_cause != NULL ? session->end_cause : "launcher-lost",
                          NULL);
    km_run_free(session->run);
    destroy(session);
}

static void on_closed(void *owner) {
    km_session *session = owner;
    km_timer_free(session->deadline);
    session->deadline = NULL;
    km_key_loader_cancel(&session->loader);
    km_job_cancel(&session->receipt.job);
    km_session_forget_reports(session);
    km_session_forget_errands(session);
    km_channel_free(session->channel);
    session->channel = NULL;
    if (session->run == NULL) {
        destroy(session);
        return;
    }
    km_run_stop(session->run);
    session->receipt.job.run = on_run_abandoned;
    km_run_wind_down(session->run, &session->receipt.job);
}

static void close_after(km_session *session, uint64_t ms) {
    if (session->deadline == NULL)
        session->deadline = km_timer_new(&session->worker->loop, on_closed, session);
    km_timer_start(session->deadline, ms);
}

void km_session_leave_if_idle(km_session *session) {
    if (session->worker->is_closing && session->run == NULL && session->errands == NULL)
        close_after(session, 0);
}

static void on_evict(km_resident *resident) {
    km_session *session = KM_OWNER(resident, km_session, resident);
    if (session->channel == NULL)
        return;
    if (session->run != NULL)
        km_run_lapse(session->run, "shutdown", "the keymoat server is shutting down");
    close_after(session, LEAVING_MS);
    km_session_leave_if_idle(session);
}

/* The worker has counted it already. */
static KM_RESULT open_session(km_session *session, int socket, km_error *err) {
    static const km_channel_events events = {km_session_on_message, on_closed};
    km_worker *worker = session->worker;
    session->stage = KM_RUN_NEW;
    KM_TRY(km_caller_at(socket, worker->fleet->network, worker->edition, &session->caller, err));
    session->is_stranger = !session->is_lone_launcher &&
                           km_accounts_name_of(worker->edition->accounts, session->caller.uid) == NULL;
    session->lacks_seat = !session->is_stranger &&
                          km_failed(km_rations_admit_caller(worker->fleet->rations, session->caller.uid,
                                                            &session->seat, &session->refusal));
    session->is_stranger |= session->lacks_seat;
    if (session->is_stranger && atomic_fetch_add(&worker->fleet->strangers, 1) >= MAX_STRANGERS)
        return km_fail(err, KM_E_RATE_LIMITED, "too many strangers are calling");
    KM_TRY(km_channel_new(&worker->loop, socket, &events, session, &session->channel, err));
    km_rations_lend_message_room(worker->fleet->rations, session->caller.uid,
                                 km_channel_room(session->channel));
    if (!session->is_lone_launcher)
        km_channel_limit(session->channel, MAX_BYTES_WITHOUT_RUN);
    if (session->is_stranger)
        close_after(session, STRANGER_MS);
    session->resident.on_evict = on_evict;
    km_resident_move_in(&session->resident, worker);
    return KM_OK;
}

KM_RESULT km_session_begin(km_worker *worker, int socket, km_error *err) {
    km_session *session = KM_NEW(km_session);
    *session = (km_session){.worker = worker, .is_lone_launcher = true};
    atomic_fetch_add(&worker->sessions, 1);
    km_status status = open_session(session, socket, err);
    if (km_failed(status))
        destroy(session);
    return status;
}

typedef struct {
    km_letter letter;
    int socket;
} arrival;

static void on_arrival(km_letter *letter, km_worker *worker) {
    KM_AUTO(km_free_drop) arrival *self = KM_OWNER(letter, arrival, letter);
    km_session *session = KM_NEW(km_session);
    session->worker = worker;
    km_error unused;
    if (km_failed(open_session(session, self->socket, &unused))) {
        km_fd_drop(&self->socket);
        destroy(session);
    }
}

void km_session_welcome(km_worker *worker, int socket) {
    const km_fleet *fleet = worker->fleet;
    km_worker *chosen = fleet->workers[fleet->count - 1]; /* the first also has the doors */
    for (size_t i = fleet->count - 1; i-- > 0;)
        if (atomic_load(&fleet->workers[i]->sessions) < atomic_load(&chosen->sessions))
            chosen = fleet->workers[i];
    atomic_fetch_add(&chosen->sessions, 1);
    arrival *self = KM_NEW(arrival);
    *self = (arrival){.letter.open = on_arrival, .socket = socket};
    km_worker_post(chosen, &self->letter);
}
