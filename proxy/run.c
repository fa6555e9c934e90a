#include "proxy/run.h"

#include <openssl/rand.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"
#include "base/text.h"
#include "proxy/admission.h"
#include "proxy/approvals/approval.h"
#include "proxy/connection.h"
#include "proxy/inlet.h"
#include "proxy/monitor/restraint.h"
#include "proxy/monitor/signals.h"
#include "proxy/notify.h"
#include "proxy/registry/stock.h"
#include "proxy/scrub/needles.h"
#include "proxy/supply/supply.h"

enum { MAX_NOTICES = 10, WIND_DOWN_MS = 10000, WIND_DOWN_STEP_MS = 2 };

static KM_RESULT draw_identity(km_run *run, const km_lasting_ca *lasting, km_error *err) {
    unsigned char id[(sizeof run->id - 1) / 2];
    if (RAND_bytes(id, sizeof id) != 1 || RAND_priv_bytes(run->seed.bytes, sizeof run->seed.bytes) != 1)
        return km_fail(err, KM_E_SYSTEM, "OpenSSL has no random numbers");
    KM_AUTO(km_buffer_drop) km_buffer hex = {0};
    km_text_add_hex(&hex, (km_slice){(const char *)id, sizeof id});
    memcpy(run->id, km_buffer_text(&hex), sizeof run->id);
    return lasting != NULL ? km_ca_from_lasting(lasting, &run->ca, err)
                           : km_ca_new(run->id, time(NULL), &run->ca, err);
}

KM_RESULT km_run_new(km_worker *worker, const km_run_subject *subject, const km_run_events *events,
                     void *owner, km_run **out, km_error *err) {
    KM_AUTO(km_free_drop) km_run *made = KM_NEW(km_run);
    KM_TRY(km_run_take_shares(made, worker, subject, err));
    if (km_failed(draw_identity(made, worker->edition->lasting_ca, err))) {
        km_run_return_shares(made);
        return (km_status){err->code};
    }
    km_run *run = *out = made;
    made = NULL;
    run->worker = worker;
    run->caller = subject->caller;
    run->task = run->launch_task = subject->task;
    run->caps = run->task->caps;
    run->spent = &run->own_spendings;
    run->events = events;
    run->owner = owner;
    run->edition = km_edition_retain(worker->edition);
    run->current = km_edition_retain(worker->edition);
    run->policy = run->edition->policy;
    run->names = km_names_new(&run->policy->made_up_range);
    run->resolver = km_resolver_new(&worker->loop);
    run->pool = km_pool_new(&run->share, run->edition->roots);
    run->signals = km_signals_new(run);
    run->restraint = km_restraint_new(run);
    run->meters = km_meters_of(&worker->meters, run->task->name);
    run->meters->counts.runs_opened += !subject->is_unlisted;
    run->mask = km_mask_new();
    run->keyring = (km_keyring){.seed = &run->seed, .mask = run->mask};
    km_chain_identity identity = {run->id, run->task->name, subject->trace, subject->tool};
    run->chain = km_chain_new(worker->journal.log, &identity, run->mask);
    run->started_ms = run->usage_recorded_ms = run->log_day_start_ms = km_loop_now_ms(&worker->loop);
    if (!subject->is_unlisted) {
        DL_APPEND(worker->runs, run);
        atomic_fetch_add(&worker->fleet->runs, 1);
    }
    return KM_OK;
}

void km_run_lapse(km_run *run, const char *cause, const char *message) {
    if (run->lapse != NULL)
        return;
    run->lapse = km_strdup(message);
    run->events->on_must_end(run->owner, cause, message);
}

const char *km_run_kind_name(km_run_kind kind) {
    static const char *const names[KM_RUN_KINDS] = {"sandbox", "attached", "token"};
    return names[kind];
}

bool km_run_is_stopped(const km_run *run) {
    return run->pool == NULL;
}

void km_run_stop(km_run *run) {
    if (km_run_is_stopped(run))
        return;
    run->finds_owners = false;
    km_approvals_close(run);
    km_inlets_close(run);
    km_connections_abort(run);
    km_stock_close(run);
    km_supplies_close(run);
    km_pool_free(run->pool);
    run->pool = NULL;
    if (run->judge_pool != NULL)
        km_pool_free(run->judge_pool);
    km_resolver_free(run->resolver);
    km_stream_close_all(&run->share);
    if (run->share.bytes != 0)
        km_say("internal error: run %s ended with %zu bytes still charged to it", run->id, run->share.bytes);
}

void km_run_cut_off(km_run *run) {
    run->share.is_cut_off = true;
    km_run_stop(run);
}

static void on_wind_down_step(void *owner) {
    km_run *run = owner;
    km_loop *loop = &run->worker->loop;
    bool is_delivering = !run->hold.is_on && km_connections_are_delivering(run);
    if (is_delivering && km_loop_now_ms(loop) < run->wind_down_end_ms) {
        km_timer_start(run->wind_down_timer, WIND_DOWN_STEP_MS);
        return;
    }
    if (is_delivering)
        run->events->on_notice(run->owner,
                               "some of what the command sent was still undelivered after 10 s, and is lost");
    km_run_stop(run);
    bool are_supplies_closed = km_supplies_close(run);
    if (km_notify_finish(run) && are_supplies_closed)
        km_defer(loop, KM_PHASE_WORK, run->after_wind_down);
    else
        km_timer_start(run->wind_down_timer, WIND_DOWN_STEP_MS);
}

void km_run_wind_down(km_run *run, km_job *then) {
    run->finds_owners = false;
    km_inlets_close(run);
    km_approvals_close(run);
    run->after_wind_down = then;
    run->wind_down_end_ms = km_loop_now_ms(&run->worker->loop) + WIND_DOWN_MS;
    km_timer_free(run->wind_down_timer);
    run->wind_down_timer = km_timer_new(&run->worker->loop, on_wind_down_step, run);
    on_wind_down_step(run);
}

void km_run_unlist(km_run *run) {
    if (run->prev == NULL)
        return;
    DL_DELETE(run->worker->runs, run);
    run->prev = run->next = NULL;
    atomic_fetch_sub(&run->worker->fleet->runs, 1);
}

void km_run_free(km_run *run) {
    km_run_unlist(run);
    km_timer_free(run->wind_down_timer);
    km_run_stop(run);
    km_notify_close(run);
    km_stream_close_silent(&run->share);
    km_restraint_free(run->restraint);
    km_signals_free(run->signals);
    km_job_cancel(&run->log_cap_job);
    km_timer_free(run->checkpoint_timer);
    km_chain_free(run->chain);
    km_mask_free(run->mask);
    km_denials_drop(&run->denials);
    km_names_free(run->names);
    SSL_CTX_free(run->tls);
    km_ca_free(run->ca);
    json_decref(run->shown_files);
    json_decref(run->listing);
    km_needles_free(run->needles);
    km_keyring_drop(&run->keyring);
    km_buffer_drop(&run->proxy_authorization);
    km_buffer_drop(&run->judge_authorization);
    km_edition_release(run->edition);
    km_edition_release(run->current);
    km_wishes_drop(&run->wishes);
    free(run->lapse);
    km_run_return_shares(run);
    explicit_bzero(&run->seed, sizeof run->seed);
    free(run);
}

void km_run_notice(km_run *run, const char *message) {
    if (run->notices >= MAX_NOTICES)
        return;
    run->notices++;
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    KM_AUTO(km_free_drop)
    char *masked = km_slice_dup(km_mask_apply(run->mask, km_slice_of(message), &scratch));
    run->events->on_notice(run->owner, masked);
}
