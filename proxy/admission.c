#include "proxy/admission.h"

#include "proxy/house.h"

#define MEMORY_BUDGET KM_MIB(256)

KM_RESULT km_check_user(const km_worker *worker, const km_caller *caller, const char *task, km_error *err) {
    const km_task *found = NULL;
    if (!worker->fleet->is_shared ||
        (!km_failed(km_policy_task(worker->edition->policy, task, &found, err)) &&
         km_caller_may_use(caller, worker, found)))
        return KM_OK;
    return km_fail(err, KM_E_CALLER_NOT_ALLOWED, "the server has no task '%.128s' with %s among its 'users'",
                   task, caller->name);
}

KM_RESULT km_run_admit(km_worker *worker, const km_caller *caller, const char *op, const char *task,
                       km_error *err) {
    if (km_failed(km_check_user(worker, caller, task, err))) {
        km_house_note_refusal(worker, caller, op, task, err);
        return (km_status){err->code};
    }
    if (worker->is_draining)
        return km_fail(err, KM_E_CONTROL, "the keymoat server is shutting down, and takes no new run");
    return KM_OK;
}

KM_RESULT km_run_take_shares(km_run *run, km_worker *worker, const km_run_subject *subject, km_error *err) {
    const km_fleet *fleet = worker->fleet;
    run->share = (km_share){.loop = &worker->loop,
                            .max_sockets = fleet->sockets_per_run,
                            .max_bytes = MEMORY_BUDGET,
                            .takes_turns = fleet->is_shared};
    if (subject->is_unlisted || !km_failed(km_rations_admit_run(fleet->rations, subject->caller.uid,
                                                                &run->share, &run->locked_memory, err)))
        return KM_OK;
    km_run_return_shares(run);
    km_house_note_refusal(worker, &subject->caller, "open", subject->task->name, err);
    return (km_status){err->code};
}

void km_run_return_shares(km_run *run) {
    km_stake_close(&run->share.descriptors);
    km_stake_close(&run->share.tls_keys);
    km_stake_close(&run->locked_memory);
}
