#include "proxy/monitor/restraint.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/control/message.h"
#include "base/memory.h"
#include "proxy/monitor/signals.h"
#include "proxy/record.h"

struct km_restraint {
    km_run *run;
    char *reason;     /* NULL unless it is frozen */
    bool is_monitors; /* the monitor is among those who froze it */
    bool needs_admin; /* to thaw it */
    uint64_t order;   /* counts the freezes and thaws */
    km_job tell_job;
    km_onlooker *onlookers;
};

bool km_restraint_is_ending(const km_restraint *restraint) {
    const km_run *run = restraint->run;
    return run->lapse != NULL || run->after_wind_down != NULL || km_run_is_stopped(run) ||
           km_signals_are_killing(run->signals);
}

static void give_order(const km_restraint *self, const char *name, const char *message, json_t *members) {
    const km_run *run = self->run;
    KM_AUTO(km_json_drop)
    json_t *event = km_must(json_pack("{s:s, s:I, s:o}", "event", name, "order", (json_int_t)self->order,
                                      "message", km_json_from_text(message)));
    if (members != NULL && json_object_update_new(event, members) < 0)
        km_out_of_memory();
    if (run->kind != KM_RUN_TOKEN)
        run->events->on_question(run->owner, json_incref(event));
}

static void on_tell(km_job *job) {
    const km_restraint *self = KM_OWNER(job, km_restraint, tell_job);
    km_run *run = self->run;
    km_journal_flush(&run->worker->journal); /* but the run is frozen whether that is on record or not */
    bool excludes_owner = self->needs_admin && !km_caller_is_admin(&run->caller, run->worker);
    give_order(self, "freeze", self->reason,
               km_must(json_pack("{s:s, s:b}", "cause", self->is_monitors ? "monitor" : "operator",
                                 "needs_admin", excludes_owner)));
}

km_restraint *km_restraint_new(km_run *run) {
    km_restraint *self = KM_NEW(km_restraint);
    *self = (km_restraint){.run = run, .tell_job.run = on_tell};
    return self;
}

void km_restraint_free(km_restraint *restraint) {
    km_restraint_hear_end(restraint);
    free(restraint->reason);
    free(restraint);
}

/* Freezing one's own run first must not keep a stronger freeze from counting. */
void km_restraint_freeze(km_restraint *restraint, const km_caller *by, const char *reason) {
    km_run *run = restraint->run;
    free(restraint->reason);
    restraint->reason = km_strdup(reason);
    restraint->is_monitors |= by == NULL;
    restraint->needs_admin |= by == NULL ? run->worker->fleet->is_shared : by->uid != run->caller.uid;
    restraint->order++;
    run->hold.is_on = true;
    km_defer(&run->worker->loop, KM_PHASE_WORK, &restraint->tell_job);
}

bool km_run_record_operation(km_run *run, const char *kind, const km_caller *by) {
    km_run_record(run, kind);
    km_record_number(run->chain, "by", (uint64_t)by->pid);
    km_caller_record(by, run->chain);
    return km_run_commit_now(run);
}

static KM_RESULT refuse_thaw(km_run *run, const km_caller *by, km_error *err) {
    km_error_set(err, KM_E_CALLER_NOT_ALLOWED, "only an admin may thaw run %s, and %s is none", run->id,
                 by->name);
    km_run_record_alert(run, "thaw", km_action_name(KM_ACTION_ALERT), err->reason);
    km_caller_record(by, run->chain);
    km_run_commit(run, NULL);
    return (km_status){err->code};
}

KM_RESULT km_restraint_thaw(km_restraint *restraint, const km_caller *by, km_error *err) {
    km_run *run = restraint->run;
    if (!km_restraint_is_frozen(restraint))
        return km_fail(err, KM_E_CONTROL, "run %s is %s, not frozen", run->id, km_restraint_state(restraint));
    if (restraint->needs_admin && !km_caller_is_admin(by, run->worker))
        return refuse_thaw(run, by, err);
    if (!km_run_record_operation(run, "thaw", by))
        return km_fail(err, KM_E_AUDIT_UNAVAILABLE, "%s; a thaw must be on record",
                       run->worker->journal.failure.reason);
    km_job_cancel(&restraint->tell_job);
    free(restraint->reason);
    restraint->reason = NULL;
    restraint->is_monitors = restraint->needs_admin = false;
    restraint->order++;
    km_signals_start_afresh(run->signals);
    run->hold.is_on = false;
    km_queue_wake(&run->hold.waiting, &run->worker->loop);
    KM_AUTO(km_free_drop) char *message = km_format("%s thawed it", by->name);
    give_order(restraint, "thaw", message, NULL);
    return KM_OK;
}

bool km_restraint_is_frozen(const km_restraint *restraint) {
    return restraint->reason != NULL && !km_restraint_is_ending(restraint);
}

const char *km_restraint_state(const km_restraint *restraint) {
    if (km_restraint_is_ending(restraint))
        return "ending";
    if (!restraint->run->has_started)
        return "starting";
    return restraint->reason != NULL ? "frozen" : "running";
}

void km_restraint_add_onlooker(km_restraint *restraint, km_onlooker *onlooker) {
    DL_APPEND(restraint->onlookers, onlooker);
}

void km_restraint_remove_onlooker(km_restraint *restraint, km_onlooker *onlooker) {
    DL_DELETE(restraint->onlookers, onlooker);
}

void km_restraint_hear_obeyed(km_restraint *restraint, uint64_t order, bool are_processes_frozen) {
    if (order != restraint->order)
        return;
    for (km_onlooker *each = restraint->onlookers, *next = NULL; each != NULL; each = next) {
        next = each->next;
        if (each->on_obeyed == NULL)
            continue;
        km_restraint_remove_onlooker(restraint, each);
        each->on_obeyed(each, are_processes_frozen);
    }
}

void km_restraint_hear_end(km_restraint *restraint) {
    km_job_cancel(&restraint->tell_job);
    if (restraint->onlookers != NULL)
        km_journal_flush(&restraint->run->worker->journal); /* they may read the log next */
    while (restraint->onlookers != NULL) {
        km_onlooker *first = restraint->onlookers;
        km_restraint_remove_onlooker(restraint, first);
        first->on_ended(first);
    }
}
