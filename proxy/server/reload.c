#include "proxy/server/reload.h"

#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "proxy/house.h"
#include "proxy/record.h"
#include "proxy/review.h"
#include "proxy/server/log_rotation.h"
#include "proxy/server/steering.h"
#include "rules/dossier.h"

enum { KEEPER_FD, DOSSIER_FD, FD_COUNT };

/* On the steward's stack, while it waits for the workers. */
typedef struct {
    km_letter letter;
    km_round round;
    sem_t is_done;
    km_edition *editions[KM_MAX_WORKERS];
    const km_policy *policy;
    km_error failure;
} reload;

static KM_RESULT read_briefing(const json_t *message, const km_fds *fds, km_briefing *out, km_error *err) {
    if (fds->count != FD_COUNT) {
        KM_TRY(km_steering_read_outcome(message, err));
        return km_fail(err, KM_E_CONTROL, "the reload came without a policy");
    }
    KM_AUTO(km_buffer_drop) km_buffer dossier = {.is_sensitive = true};
    KM_TRY(km_steering_read_reload(message, out, err));
    KM_TRY(km_fd_read(fds->items[DOSSIER_FD], "the policy", KM_KEEPER_MAX_BYTES, &dossier, err));
    return km_policy_parse_dossier(km_buffer_slice(&dossier), &out->policy, err);
}

/* It is in reopening the log that the keeper finds whether it can be synced and rotated. */
static KM_RESULT check_asks_no_more_of_log(const km_fleet *fleet, const km_policy *policy, km_error *err) {
    if ((policy->audit.syncs && !fleet->syncs_log) ||
        (policy->audit.rotate_bytes > 0 && fleet->rotate_bytes == 0))
        return km_fail(err, KM_E_POLICY, "audit.sync and audit.rotate need a log file that can be reopened");
    return KM_OK;
}

static void put_in_force(km_round *round, km_worker *worker) {
    reload *self = KM_OWNER(round, reload, round);
    km_error err;
    if (km_failed(km_worker_adopt(worker, self->editions[worker->index], &err))) {
        km_say("%s; ending, since some runs have the new policy and some the old", err.reason);
        _exit(EXIT_FAILURE);
    }
    for (km_run *run = worker->runs; run != NULL; run = run->next)
        km_run_review(run);
    km_journal_flush(&worker->journal);
}

static void wake_steward(km_round *round) {
    sem_post(&KM_OWNER(round, reload, round)->is_done);
}

static void count_reload(km_reloads *reloads, bool has_succeeded) {
    reloads->succeeded += has_succeeded;
    reloads->failed += !has_succeeded;
    if (has_succeeded)
        reloads->loaded_at = time(NULL);
}

/* A policy that can't be put on record doesn't take effect. */
static void on_reload(km_letter *letter, km_worker *worker) {
    reload *self = KM_OWNER(letter, reload, letter);
    km_run *house = km_house_run(worker->fleet);
    bool is_good = self->failure.code == KM_E_NONE;
    km_run_record(house, "reload");
    km_record_word(house->chain, "policy", (is_good ? self->policy : worker->edition->policy)->hash);
    if (!is_good)
        km_record_text(house->chain, "failed", km_slice_of(self->failure.reason));
    if (!km_run_commit_now(house) && is_good)
        self->failure = worker->journal.failure;
    count_reload(&worker->fleet->reloads, self->failure.code == KM_E_NONE);
    if (self->failure.code == KM_E_NONE)
        km_round_start(&self->round, worker);
    else
        wake_steward(&self->round);
}

static void hand_to_workers(km_fleet *fleet, reload *self) {
    sem_init(&self->is_done, 0, 0);
    km_worker_post(fleet->workers[0], &self->letter);
    while (sem_wait(&self->is_done) < 0)
        continue;
    sem_destroy(&self->is_done);
}

KM_RESULT km_reload(km_fleet *fleet, const json_t *message, km_fds *fds, int *keeper_socket, km_error *err) {
    KM_AUTO(km_briefing_drop) km_briefing briefing = {0};
    reload self = {.letter.open = on_reload, .round = {.visit = put_in_force, .done = wake_steward}};
    bool has_reopened = km_log_reopen(fleet, fds->count == FD_COUNT ? fds->items[KEEPER_FD] : *keeper_socket);
    bool is_loaded =
        !km_failed(read_briefing(message, fds, &briefing, err)) &&
        (has_reopened || !km_failed(check_asks_no_more_of_log(fleet, briefing.policy, err))) &&
        !km_failed(km_fleet_load_editions(fleet, &briefing, fds->items[KEEPER_FD], self.editions, err));
    if (!is_loaded)
        self.failure = *err;
    self.policy = briefing.policy;
    hand_to_workers(fleet, &self);
    *err = self.failure;
    if (err->code == KM_E_NONE) {
        km_fleet_note_audit(fleet, briefing.policy);
        km_fd_drop(keeper_socket);
        *keeper_socket = km_fd_take(&fds->items[KEEPER_FD]);
    }
    for (size_t i = 0; is_loaded && err->code != KM_E_NONE && i < fleet->count; i++)
        km_edition_release(self.editions[i]);
    return (km_status){err->code};
}
