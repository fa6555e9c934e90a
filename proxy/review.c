#include "proxy/review.h"

#include "base/memory.h"
#include "proxy/admission.h"
#include "proxy/approvals/approval.h"
#include "proxy/connection.h"
#include "proxy/exchange.h"
#include "proxy/milestones.h"
#include "proxy/monitor/signals.h"
#include "proxy/record.h"
#include "rules/likeness.h"

static const km_secret_spec *find_secret(const km_task *task, const char *name) {
    for (size_t i = 0; i < task->secret_count; i++)
        if (strcmp(task->secrets[i]->name, name) == 0)
            return task->secrets[i];
    return NULL;
}

void km_run_decide_secret(const km_run *run, const km_secret_spec *secret, const km_request_facts *request,
                          km_verdict *out) {
    km_decide_secret(secret, request, out);
    if (out->decision != KM_ALLOW || run->task == run->launch_task)
        return;
    const km_secret_spec *now = find_secret(run->task, secret->name);
    if (now != NULL && km_secrets_are_alike(now, secret))
        km_decide_secret(now, request, out);
    else
        km_verdict_deny(
            out, KM_E_SECRET_UNAVAILABLE, "secret %s: a reload of the policy has %s", secret->name,
            now == NULL ? "taken it from this task" : "changed it, and only new runs have the new one");
}

static KM_RESULT find_scope(const km_run *run, const km_task **task, km_error *err) {
    const km_policy *policy = run->worker->edition->policy;
    KM_TRY(km_check_user(run->worker, &run->caller, run->task->name, err));
    KM_TRY(km_policy_scope(policy, run->task->name, run->task->tool, task, err));
    return run->events->on_reload != NULL ? run->events->on_reload(run->owner, policy, *task, err) : KM_OK;
}

static void take_caps(km_run *run) {
    km_caps former = run->caps;
    run->caps = km_wishes_lower(&run->wishes, &run->task->caps);
    run->spent->requests.has_reached_cap &= km_caps_agree(&former, &run->caps, KM_CAP_REQUESTS);
    run->spent->upload.has_reached_cap &= km_caps_agree(&former, &run->caps, KM_CAP_UPLOAD);
}

/* What a launcher has built stays as it is, and nobody should believe otherwise. */
static void record_reload(km_run *run, bool has_changed) {
    KM_AUTO(km_strings_drop) km_strings unapplied = {0};
    km_launch_differences(run->policy, run->launch_task, run->current->policy, run->task, &unapplied);
    km_run_record(run, "reload");
    km_record_word(run->chain, "policy", run->current->policy->hash);
    km_milestone_add_caps(run);
    if (unapplied.count > 0)
        km_record_list(run->chain, "unapplied", (const char *const *)unapplied.items, unapplied.count);
    km_run_commit(run, NULL);
    KM_AUTO(km_buffer_drop) km_buffer notice = {0};
    km_buffer_add_text(&notice,
                       "the policy was reloaded, but this run keeps what it was launched with for: ");
    for (size_t i = 0; i < unapplied.count; i++)
        km_buffer_format(&notice, "%s%s", i > 0 ? ", " : "", unapplied.items[i]);
    if (unapplied.count > 0 && has_changed && run->kind != KM_RUN_TOKEN) /* which is replaced instead */
        km_run_notice(run, km_buffer_text(&notice));
}

void km_run_record_early_reload(km_run *run) {
    if (strcmp(run->policy->hash, run->current->policy->hash) != 0)
        record_reload(run, true);
}

static void take_rules(km_run *run, const km_task *task) {
    km_edition *former = run->current;
    KM_AUTO(km_strings_drop) km_strings changes = {0};
    km_launch_differences(former->policy, run->task, run->worker->edition->policy, task, &changes);
    run->current = km_edition_retain(run->worker->edition);
    run->task = task;
    take_caps(run);
    km_signals_follow_task(run->signals);
    if (run->has_started && strcmp(former->policy->hash, run->current->policy->hash) != 0)
        record_reload(run, changes.count > 0);
    km_edition_release(former);
}

/* One that is stopped may have written its last record. */
void km_run_review(km_run *run) {
    const km_task *task = NULL;
    km_error err;
    if (km_run_is_stopped(run) || run->lapse != NULL)
        return;
    if (km_failed(find_scope(run, &task, &err))) {
        km_error_prefix(&err, "the policy was reloaded");
        km_run_lapse(run, "reload", err.reason);
        return;
    }
    take_rules(run, task);
    km_approvals_review(run);
    km_exchanges_review(run);
    km_connections_review(run);
}
