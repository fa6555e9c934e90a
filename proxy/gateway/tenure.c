/* The life of one run of a token. */
#include <stdlib.h>
#include <utlist.h>

#include "base/text.h"
#include "proxy/gateway/bearer_state.h"
#include "proxy/gateway/lobby.h"
#include "proxy/gateway/run_facts.h"
#include "proxy/key_loader.h"
#include "proxy/milestones.h"
#include "proxy/record.h"

enum { IDLE_MS = 15 * 60 * 1000, IDLE_STEP_MS = 60 * 1000, WIND_UP_STEP_MS = 100 };

typedef enum { OPENING, SERVING, WINDING_UP, ENDING } tenure_stage;

struct km_tenure {
    km_bearer *bearer;
    km_run *run;
    tenure_stage stage;
    km_key_loader loader;
    km_receipt receipt;
    km_timer *timer;
    uint64_t active_ms;
    bool is_outdated, is_revoked;
    const char *cause;
    int status;
    km_tenure *prev, *next;
};

static void step_aside(km_tenure *self) {
    km_bearer *bearer = self->bearer;
    if (bearer->current != self)
        return;
    bearer->current = NULL;
    bearer->log_day_start_ms = self->run->log_day_start_ms;
    bearer->log_day_bytes = km_chain_bytes(self->run->chain) - self->run->log_day_start_bytes;
}

static void on_wound_down(km_job *job) {
    km_tenure *self = KM_OWNER(job, km_tenure, receipt.job);
    if (self->run->has_started)
        km_milestone_exit(self->run, self->status, self->cause, NULL);
    km_run_free(self->run);
    km_timer_free(self->timer);
    DL_DELETE(self->bearer->tenures, self);
    km_bearer_stir(self->bearer);
    free(self);
}

static void end(km_tenure *self, const char *cause, int status) {
    if (self->stage == ENDING)
        return;
    self->stage = ENDING;
    self->cause = cause;
    self->status = status;
    step_aside(self);
    km_timer_stop(self->timer);
    km_key_loader_cancel(&self->loader);
    km_job_cancel(&self->receipt.job);
    km_run_cut_off(self->run);
    self->receipt.job.run = on_wound_down;
    km_run_wind_down(self->run, &self->receipt.job);
}

void km_tenures_end(km_bearer *bearer, const char *cause, int status) {
    for (km_tenure *each = bearer->tenures; each != NULL; each = each->next)
        end(each, cause, status);
}

/* A frozen run stays as it is, or a new one would undo the freeze. */
static void look(void *owner) {
    km_tenure *self = owner;
    km_run *run = self->run;
    if (self->stage != SERVING && self->stage != WINDING_UP)
        return;
    bool must_go = self->is_outdated || run->worker->is_draining || self->stage == WINDING_UP;
    uint64_t now_ms = km_loop_now_ms(&run->worker->loop);
    bool is_busy = run->hold.is_on || run->connections != NULL || run->share.client_sockets > 0;
    if (is_busy || self->bearer->waiting != NULL)
        self->active_ms = now_ms;
    km_timer_start(self->timer, must_go ? WIND_UP_STEP_MS : IDLE_STEP_MS);
    if (self->is_outdated && !run->hold.is_on)
        step_aside(self);
    if (must_go && !is_busy && (self->bearer->current != self || self->bearer->waiting == NULL)) {
        end(self, run->worker->is_draining ? "shutdown" : "reload", -1);
    } else if (must_go && !run->hold.is_on && self->stage == SERVING) {
        self->stage = WINDING_UP;
        km_connections_wind_up(run);
    } else if (now_ms - self->active_ms >= IDLE_MS && !km_run_is_monitored(run)) {
        end(self, "idle", -1);
    }
}

void km_tenures_look(km_bearer *bearer) {
    for (km_tenure *each = bearer->tenures; each != NULL; each = each->next)
        look(each);
}

static void on_notice(void *owner, const char *message) {
    const km_tenure *self = owner;
    km_say("run %s of token %s: %s", self->run->id, km_token_id_of(&self->bearer->token).text, message);
}

/* What a reload ends, the policy refuses by itself, for as long as it says so. */
static void on_must_end(void *owner, const char *cause, const char *message) {
    km_tenure *self = owner;
    on_notice(self, message);
    if (strcmp(cause, "reload") == 0)
        end(self, self->is_revoked ? "revoked" : cause, -1);
    else
        km_bearer_bar(self->bearer, cause, message);
}

static void on_question(void *owner, json_t *event) {
    (void)owner;
    json_decref(event);
}

static KM_RESULT on_reload(void *owner, const km_policy *policy, const km_task *task, km_error *err) {
    (void)policy;
    km_tenure *self = owner;
    const km_task *checked = NULL;
    km_status status = km_token_check(self->run->worker, km_buffer_slice(&self->bearer->text), &checked, err);
    self->is_revoked = status.code == KM_E_TOKEN_REVOKED;
    self->is_outdated |= !km_failed(status) && km_run_is_outdated(self->run, task);
    km_timer_start(self->timer, 0);
    return status;
}

static void fail_to_open(km_tenure *self, const km_error *why) {
    self->run->has_started = false;
    km_bearer_fail(self->bearer, why);
    end(self, "failure", -1);
}

static void on_recorded(km_job *job) {
    km_tenure *self = KM_OWNER(job, km_tenure, receipt.job);
    km_error err;
    if (!km_run_is_recorded(self->run, &self->receipt)) {
        km_error_set(&err, KM_E_AUDIT_UNAVAILABLE, KM_UNRECORDED_REASON);
        fail_to_open(self, &err);
        return;
    }
    self->stage = SERVING;
    self->active_ms = km_loop_now_ms(&self->run->worker->loop);
    self->bearer->failure_count = 0;
    km_timer_start(self->timer, 0);
    km_bearer_stir(self->bearer);
}

static void on_keys_loaded(km_key_loader *loader, const km_error *failure) {
    km_tenure *self = KM_OWNER(loader, km_tenure, loader);
    km_error err;
    if (failure != NULL) {
        km_error_set(&err, KM_E_SECRET_UNAVAILABLE, "%s", failure->reason);
        fail_to_open(self, &err);
        return;
    }
    self->receipt.job.run = on_recorded;
    km_run_record_token(self->run, &self->bearer->token, &self->receipt);
}

static void endow(km_run *run, km_bearer *bearer) {
    km_slice text = km_buffer_slice(&bearer->text);
    run->kind = KM_RUN_TOKEN;
    run->seed = km_token_seed(run->edition->token_keys, text);
    run->keyring.shapes = km_buffer_slice(&bearer->token.shapes);
    km_mask_add(run->mask, "KEYMOAT_TOKEN", text);
    /* The amounts stay. Whether they reach a cap is found, and recorded, anew. */
    bearer->spent.requests.has_reached_cap = bearer->spent.upload.has_reached_cap = false;
    run->spent = &bearer->spent;
    if (bearer->log_day_bytes > 0) {
        run->log_day_start_ms = bearer->log_day_start_ms;
        run->log_day_start_bytes -= bearer->log_day_bytes; /* it wraps, and so does the sum that uses it */
    }
}

void km_tenure_open(km_bearer *bearer, const km_task *task) {
    static const km_run_events events = {.on_notice = on_notice,
                                         .on_must_end = on_must_end,
                                         .on_question = on_question,
                                         .on_reload = on_reload};
    km_worker *worker = bearer->resident.worker;
    km_tenure *self = KM_NEW(km_tenure);
    km_run_subject subject = {
        .task = task, .tool = task->tool, .caller = km_caller_of(bearer->token.issuer, worker->edition)};
    km_error err;
    if (km_failed(km_run_new(worker, &subject, &events, self, &self->run, &err))) {
        free(self);
        km_bearer_fail(bearer, &err);
        return;
    }
    endow(self->run, bearer);
    self->bearer = bearer;
    self->timer = km_timer_new(&worker->loop, look, self);
    self->loader = (km_key_loader){.run = self->run, .on_done = on_keys_loaded};
    DL_APPEND(bearer->tenures, self);
    bearer->current = self;
    km_key_loader_start(&self->loader);
}

bool km_tenure_is_open(const km_tenure *tenure) {
    return tenure->stage != OPENING;
}

bool km_tenure_may_keep_waiting(km_tenure *tenure, size_t count) {
    km_share *share = &tenure->run->share;
    return km_stake_try_hold(&share->descriptors, share->other_descriptors + share->sockets + count);
}

void km_tenure_admit(km_tenure *tenure, km_visit *visit) {
    visit->destination.on_next_request = km_lobby_take_back;
    if (km_stream_join(visit->stream, &tenure->run->share))
        km_connection_begin_named(tenure->run, visit->stream, &visit->destination);
    visit->stream = NULL;
    km_visit_free(visit);
}
