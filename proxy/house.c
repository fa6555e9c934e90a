#include "proxy/house.h"

#include <stdlib.h>
#include <sys/utsname.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/version.h"
#include "proxy/milestones.h"
#include "proxy/record.h"

enum { REFUSAL_EVERY_MS = 50, REFUSAL_BURST_MS = 1000 * REFUSAL_EVERY_MS };

typedef struct km_house {
    const km_policy *empty_policy;
    km_task task;
    km_run *run;
    uint64_t debt_ms; /* the time by which the refusals so far are paid for */
    uint64_t skipped;
} km_house;

static void on_notice(void *owner, const char *message) {
    (void)owner;
    km_say("%s", message);
}

static void on_must_end(void *owner, const char *cause, const char *message) {
    (void)cause;
    on_notice(owner, message);
}

static void on_question(void *owner, json_t *event) {
    (void)owner;
    json_decref(event);
}

static KM_RESULT begin_run(km_house *house, km_worker *worker, km_error *err) {
    static const km_run_events events = {
        .on_notice = on_notice, .on_must_end = on_must_end, .on_question = on_question};
    KM_TRY(km_policy_parse(NULL, NULL, &house->empty_policy, err));
    house->task = house->empty_policy->tasks[0];
    house->task.name = KM_HOUSE_TASK;
    house->task.caps.is_named[KM_CAP_LOG] = true;
    house->task.caps.values[KM_CAP_LOG] = UINT64_MAX;
    km_run_subject subject = {
        .task = &house->task,
        .caller = km_caller_of(km_accounts_own_id(worker->edition->accounts), worker->edition),
        .is_unlisted = true};
    return km_run_new(worker, &subject, &events, house, &house->run, err);
}

KM_RESULT km_house_open(km_fleet *fleet, const km_strings *argv, km_error *err) {
    struct utsname machine;
    if (uname(&machine) < 0)
        return km_fail_errno(err, "cannot get this machine's name");
    km_house *house = fleet->house = KM_NEW(km_house);
    km_worker *worker = fleet->workers[0];
    KM_TRY(begin_run(house, worker, err));
    km_run *run = house->run;
    km_run_record(run, "run");
    km_record_word(run->chain, "version", KM_VERSION);
    km_caller_record(&run->caller, run->chain);
    km_record_text(run->chain, "machine", km_slice_of(machine.nodename));
    km_record_argv(run->chain, argv);
    km_record_word(run->chain, "policy", run->policy->hash);
    km_record_number(run->chain, "workers", fleet->count);
    km_record_end(run->chain);
    run->has_started = true;
    return km_log_flush(worker->journal.log, err);
}

void km_house_close(km_fleet *fleet) {
    km_house *house = fleet->house;
    km_run_stop(house->run);
    km_milestone_exit(house->run, -1, "shutdown", NULL);
    km_journal_flush(&fleet->workers[0]->journal);
    km_run_free(house->run);
    km_policy_release(house->empty_policy);
    free(house);
    fleet->house = NULL;
}

km_run *km_house_run(const km_fleet *fleet) {
    return fleet->house != NULL ? fleet->house->run : NULL;
}

km_run *km_house_begin_refusal(const km_fleet *fleet, const char *kind, const km_verdict *verdict) {
    km_house *house = fleet->house;
    if (house == NULL)
        return NULL;
    uint64_t now_ms = km_loop_now_ms(&fleet->workers[0]->loop);
    house->run->totals.denied++;
    if (house->debt_ms >= now_ms + REFUSAL_BURST_MS) {
        km_count_decision(&house->run->meters->counts, kind, verdict);
        house->skipped++;
        return NULL;
    }
    house->debt_ms = KM_MAX(house->debt_ms, now_ms) + REFUSAL_EVERY_MS;
    km_run_record_decision(house->run, kind, verdict);
    if (house->skipped > 0)
        km_record_number(house->run->chain, "skipped", house->skipped);
    house->skipped = 0;
    return house->run;
}

typedef struct {
    km_letter letter;
    km_caller caller;
    km_verdict verdict;
    char op[32], task[128];
} refusal;

static void on_refusal(km_letter *letter, km_worker *worker) {
    KM_AUTO(km_free_drop) refusal *self = KM_OWNER(letter, refusal, letter);
    km_run *run = km_house_begin_refusal(worker->fleet, "control", &self->verdict);
    if (run == NULL)
        return;
    km_caller_record(&self->caller, run->chain);
    km_record_text(run->chain, "op", km_slice_of(self->op));
    if (self->task[0] != '\0')
        km_record_text(run->chain, "for_task", km_slice_of(self->task));
    km_run_commit(run, NULL);
}

void km_house_note_refusal(km_worker *worker, const km_caller *caller, const char *op, const char *task,
                           const km_error *why) {
    if (!worker->fleet->is_shared)
        return;
    refusal *self = KM_NEW(refusal);
    *self = (refusal){.letter.open = on_refusal, .caller = *caller};
    km_verdict_deny(&self->verdict, why->code, "%s", why->reason);
    snprintf(self->op, sizeof self->op, "%s", op);
    snprintf(self->task, sizeof self->task, "%s", task != NULL ? task : "");
    km_worker_post(worker->fleet->workers[0], &self->letter);
}
