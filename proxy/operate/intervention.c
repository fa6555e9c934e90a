/* `freeze`, `thaw` and `kill`. Each is done on the run's own worker, and answered when it has taken effect.
 */
#include "base/control/message.h"
#include "base/exit_status.h"
#include "base/memory.h"
#include "proxy/milestones.h"
#include "proxy/monitor/restraint.h"
#include "proxy/operate/runs.h"
#include "proxy/record.h"

enum { USUAL_WAIT_MS = 10000, MAX_WAIT_MS = 600000 };

typedef struct intervention intervention;
/* Fails, or leads to `answer`. */
typedef km_status action(intervention *self, km_error *err);

struct intervention {
    km_errand *errand;
    action *act;
    const char *run_id;
    uint64_t wait_ms;

    km_run *run;
    bool is_recorded, wants_frozen;
    km_onlooker onlooker;
    km_timer *patience;
};

static void go_home(intervention *self) {
    km_timer_free(self->patience);
    km_errand_send_home(self->errand);
}

static void answer(intervention *self, const char *processes) {
    json_object_update_new(self->errand->reply,
                           json_pack("{s:s, s:s, s:b}", "kind", km_run_kind_name(self->run->kind),
                                     "processes", processes, "recorded", self->is_recorded));
    go_home(self);
}

static void on_overtaken(km_onlooker *onlooker) {
    intervention *self = KM_OWNER(onlooker, intervention, onlooker);
    km_error_set(&self->errand->failure, KM_E_CONTROL, "run %s is %s by now", self->run_id,
                 self->run->has_ended ? "over" : km_restraint_state(self->run->restraint));
    go_home(self);
}

static void on_obeyed(km_onlooker *onlooker, bool are_processes_frozen) {
    intervention *self = KM_OWNER(onlooker, intervention, onlooker);
    if (km_restraint_is_frozen(self->run->restraint) == self->wants_frozen)
        answer(self, are_processes_frozen ? "frozen" : "running");
    else
        on_overtaken(onlooker);
}

static void on_dead(km_onlooker *onlooker) {
    answer(KM_OWNER(onlooker, intervention, onlooker), "killed");
}

static void on_out_of_patience(void *owner) {
    intervention *self = owner;
    km_restraint_remove_onlooker(self->run->restraint, &self->onlooker);
    answer(self, "unknown");
}

static void await_launcher(intervention *self, km_onlooker onlooker) {
    km_run *run = self->run;
    if (run->kind != KM_RUN_SANDBOX) {
        answer(self, "untouched");
        return;
    }
    self->onlooker = onlooker;
    km_restraint_add_onlooker(run->restraint, &self->onlooker);
    self->patience = km_timer_new(&run->worker->loop, on_out_of_patience, self);
    km_timer_start(self->patience, self->wait_ms);
}

static KM_RESULT freeze_run(intervention *self, km_error *err) {
    km_run *run = self->run;
    const km_caller *caller = &self->errand->caller;
    if (!run->has_started || km_restraint_is_ending(run->restraint))
        return km_fail(err, KM_E_CONTROL, "run %s is %s, and can't be frozen now", run->id,
                       km_restraint_state(run->restraint));
    self->is_recorded = km_run_record_operation(run, "freeze", caller);
    self->wants_frozen = true;
    KM_AUTO(km_free_drop) char *reason = km_format("%s asked for it", caller->name);
    km_restraint_freeze(run->restraint, caller, reason);
    await_launcher(self, (km_onlooker){.on_obeyed = on_obeyed, .on_ended = on_overtaken});
    return KM_OK;
}

static KM_RESULT thaw_run(intervention *self, km_error *err) {
    KM_TRY(km_restraint_thaw(self->run->restraint, &self->errand->caller, err));
    self->is_recorded = true;
    await_launcher(self, (km_onlooker){.on_obeyed = on_obeyed, .on_ended = on_overtaken});
    return KM_OK;
}

/* Its chain is begun and ended here, since its `start` will be refused. */
static void kill_before_start(intervention *self, const char *reason) {
    km_run *run = self->run;
    km_milestone_bare_start(run);
    self->is_recorded = km_run_record_operation(run, "kill", &self->errand->caller);
    km_milestone_exit(run, KM_EXIT_CAPPED, "operator", NULL);
    km_journal_flush(&run->worker->journal);
    km_run_lapse(run, "operator", reason);
    answer(self, "unstarted");
}

static KM_RESULT kill_run(intervention *self, km_error *err) {
    (void)err;
    km_run *run = self->run;
    KM_AUTO(km_free_drop) char *reason = km_format("%s killed it", self->errand->caller.name);
    if (!run->has_started) {
        kill_before_start(self, reason);
        return KM_OK;
    }
    self->is_recorded = km_run_record_operation(run, "kill", &self->errand->caller);
    km_run_lapse(run, "operator", reason);
    await_launcher(self, (km_onlooker){.on_ended = on_dead});
    return KM_OK;
}

/* Another's run is not found, just as one that doesn't exist. */
static km_run *find_run(const intervention *self, const km_worker *worker) {
    for (km_run *run = worker->runs; run != NULL; run = run->next)
        if (strcmp(run->id, self->run_id) == 0 && !run->has_ended &&
            km_caller_may_operate(&self->errand->caller, run))
            return run;
    return NULL;
}

static void on_arrival(km_letter *letter, km_worker *worker) {
    km_errand *errand = KM_OWNER(letter, km_errand, round.letter);
    intervention *self = errand->state;
    self->run = find_run(self, worker);
    km_error err;
    if (self->run != NULL) {
        if (!km_failed(self->act(self, &err)))
            return;
    } else if (worker->index + 1 < worker->fleet->count) {
        km_worker_post(worker->fleet->workers[worker->index + 1], letter);
        return;
    } else {
        km_error_set(&err, KM_E_NOT_FOUND, "there is no such run");
    }
    errand->failure = err;
    go_home(self);
}

static void begin(km_errand *errand, action *act) {
    intervention *self = errand->state = KM_NEW(intervention);
    const json_t *wait = json_object_get(errand->request, "wait_ms");
    *self = (intervention){.errand = errand,
                           .act = act,
                           .run_id = json_string_value(json_object_get(errand->request, "run")),
                           .wait_ms = USUAL_WAIT_MS};
    if (self->run_id == NULL || (wait != NULL && !km_json_to_count(wait, &self->wait_ms))) {
        km_error_set(&errand->failure, KM_E_CONTROL, "%s lacks a member, or has one of the wrong type",
                     errand->op);
        km_errand_finish(errand);
        return;
    }
    self->wait_ms = KM_MIN(self->wait_ms, (uint64_t)MAX_WAIT_MS);
    errand->round.letter.open = on_arrival;
    km_worker_post(errand->worker->fleet->workers[0], &errand->round.letter);
}

void km_op_freeze(km_errand *errand) {
    begin(errand, freeze_run);
}

void km_op_thaw(km_errand *errand) {
    begin(errand, thaw_run);
}

void km_op_kill(km_errand *errand) {
    begin(errand, kill_run);
}
