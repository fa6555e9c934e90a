#include "proxy/fleet.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/caller.h"
#include "proxy/rates.h"

/* For a worker's loop, its control socket, the sandbox's listeners, the resolver and the keeper's answers. */
enum { RESERVED_DESCRIPTORS = 48, MIN_FREE_DESCRIPTORS = 80 };

static KM_RESULT load_edition(const km_briefing *briefing, int keeper_socket, km_edition **out,
                              km_error *err) {
    int line = -1;
    KM_TRY(km_keeper_ask_for_descriptor(keeper_socket, KM_ASK_LINE, &line, err));
    return km_edition_load(briefing, line, out, err);
}

KM_RESULT km_fleet_load_editions(const km_fleet *fleet, const km_briefing *briefing, int keeper_socket,
                                 km_edition **out, km_error *err) {
    for (size_t loaded = 0; loaded < fleet->count; loaded++) {
        if (!km_failed(load_edition(briefing, keeper_socket, &out[loaded], err)))
            continue;
        while (loaded > 0)
            km_edition_release(out[--loaded]);
        return (km_status){err->code};
    }
    return KM_OK;
}

static KM_RESULT staff(km_fleet *fleet, km_fleet_size size, const km_briefing *briefing, int keeper_socket,
                       km_error *err) {
    if (size.is_shared)
        KM_TRY(km_rations_new(fleet->sockets_per_run, size.doors, &fleet->rations, err));
    KM_TRY(km_caller_own_network(&fleet->network, err));
    KM_TRY(km_keeper_ask_for_descriptor(keeper_socket, KM_ASK_LOG, &fleet->log_fd, err));
    while (fleet->count < size.workers) {
        km_edition *edition = NULL;
        KM_TRY(km_worker_new(fleet, fleet->count, &fleet->workers[fleet->count], err));
        km_worker *worker = fleet->workers[fleet->count++];
        KM_TRY(load_edition(briefing, keeper_socket, &edition, err));
        KM_TRY(km_worker_adopt(worker, edition, err));
    }
    return KM_OK;
}

void km_fleet_note_audit(km_fleet *fleet, const km_policy *policy) {
    fleet->rotate_bytes = policy->audit.rotate_bytes;
    fleet->syncs_log = policy->audit.syncs;
}

KM_RESULT km_fleet_new(km_fleet_size size, const km_briefing *briefing, int keeper_socket, km_fleet **out,
                       km_error *err) {
    size_t reserved = RESERVED_DESCRIPTORS * size.workers;
    if (size.descriptors < reserved + MIN_FREE_DESCRIPTORS)
        return km_fail(err, KM_E_SYSTEM, "the proxy needs %zu descriptors or more; raise 'ulimit -n'",
                       reserved + MIN_FREE_DESCRIPTORS);
    km_fleet *fleet = KM_NEW(km_fleet);
    fleet->is_shared = size.is_shared;
    fleet->sockets_per_run = size.descriptors - reserved;
    fleet->sockets_per_door = km_door_sockets(fleet->sockets_per_run);
    fleet->rates = km_rates_new();
    fleet->log_fd = -1;
    km_fleet_note_audit(fleet, briefing->policy);
    fleet->reloads.loaded_at = time(NULL);
    atomic_init(&fleet->holds, 1);
    km_status status = staff(fleet, size, briefing, keeper_socket, err);
    if (km_failed(status))
        km_fleet_free(fleet);
    else
        *out = fleet;
    return status;
}

bool km_fleet_free(km_fleet *fleet) {
    bool was_empty = true;
    for (size_t i = 0; i < fleet->count; i++)
        was_empty &= km_worker_free(fleet->workers[i]);
    km_rations_free(fleet->rations);
    km_rates_free(fleet->rates);
    km_fd_drop(&fleet->log_fd);
    free(fleet);
    return was_empty;
}

void km_fleet_hold(km_fleet *fleet) {
    atomic_fetch_add(&fleet->holds, 1);
}

void km_fleet_let_go(km_fleet *fleet) {
    if (atomic_fetch_sub(&fleet->holds, 1) > 1)
        return;
    for (size_t i = 0; i < fleet->count; i++)
        km_worker_wake(fleet->workers[i]);
}

bool km_fleet_is_over(const km_fleet *fleet) {
    return atomic_load(&fleet->holds) == 0;
}

static void on_round_home(km_letter *letter, km_worker *worker) {
    (void)worker;
    km_round *round = KM_OWNER(letter, km_round, letter);
    round->done(round);
}

static void on_round_visit(km_letter *letter, km_worker *worker) {
    km_round *round = KM_OWNER(letter, km_round, letter);
    round->visit(round, worker);
    bool is_last = worker->index + 1 == worker->fleet->count;
    letter->open = is_last ? on_round_home : on_round_visit;
    km_worker_post(is_last ? round->home : worker->fleet->workers[worker->index + 1], letter);
}

void km_round_start(km_round *round, km_worker *home) {
    round->home = home;
    round->letter.open = on_round_visit;
    km_worker_post(home->fleet->workers[0], &round->letter);
}

static void drain_worker(km_round *round, km_worker *worker) {
    (void)round;
    worker->is_draining = true;
    km_worker_give_notice(worker);
}

static void close_worker(km_round *round, km_worker *worker) {
    worker->is_closing = true;
    drain_worker(round, worker);
}

static void free_round(km_round *round) {
    free(round);
}

static void announce(km_fleet *fleet, void (*visit)(km_round *round, km_worker *worker)) {
    km_round *round = KM_NEW(km_round);
    *round = (km_round){.visit = visit, .done = free_round};
    km_round_start(round, fleet->workers[0]);
}

void km_fleet_drain(km_fleet *fleet) {
    announce(fleet, drain_worker);
}

void km_fleet_close(km_fleet *fleet) {
    announce(fleet, close_worker);
    km_fleet_let_go(fleet);
}
