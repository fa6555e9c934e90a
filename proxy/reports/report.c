#include "proxy/reports/report.h"

#include "base/memory.h"
#include "proxy/approvals/approval.h"
#include "proxy/connection.h"
#include "proxy/monitor/restraint.h"
#include "proxy/monitor/signals.h"
#include "proxy/record.h"

static char *text_of(const json_t *report, const char *name) {
    return km_json_to_string(json_object_get(report, name));
}

static KM_RESULT take_syscall(km_run *run, const json_t *report, json_t *reply, km_error *err) {
    (void)reply;
    KM_AUTO(km_process_drop) km_process process = km_process_of(report);
    KM_AUTO(km_free_drop) char *name = text_of(report, "name");
    KM_AUTO(km_free_drop) char *reason = text_of(report, "reason");
    if (name == NULL)
        return km_report_malformed(err, "syscall");
    bool is_probe = json_is_true(json_object_get(report, "probe"));
    km_verdict verdict;
    km_verdict_deny(&verdict, KM_E_SYSCALL_NOT_ALLOWED, "%s",
                    reason != NULL ? reason : "the sandbox doesn't allow this system call");
    km_run_record_decision(run, "syscall", &verdict);
    km_record_text(run->chain, "name", km_slice_of(name));
    km_process_record(&process, run->chain);
    if (is_probe)
        km_record_flag(run->chain, "probe", true);
    km_run_commit(run, NULL);
    if (!is_probe)
        km_run_count_denial(run, &(km_denial){.verdict = &verdict, .name = name, .process = &process});
    return KM_OK;
}

static KM_RESULT take_failure(km_run *run, const json_t *report, json_t *reply, km_error *err) {
    (void)reply;
    KM_AUTO(km_process_drop) km_process process = km_process_of(report);
    uint64_t status = 0;
    if (!km_json_to_count(json_object_get(report, "status"), &status))
        return km_report_malformed(err, "failure");
    km_run_record(run, "failure");
    km_process_record(&process, run->chain);
    km_record_number(run->chain, "status", status);
    km_run_commit(run, NULL);
    km_signals_count(run->signals, KM_SIGNAL_FAILED_COMMANDS, 1, process.program, &process);
    return KM_OK;
}

static KM_RESULT take_usage(km_run *run, const json_t *report, json_t *reply, km_error *err) {
    (void)reply, (void)err;
    uint64_t now_ms = km_loop_now_ms(&run->worker->loop);
    km_usage_read(&run->usage, report);
    if (now_ms - run->usage_recorded_ms >= KM_USAGE_RECORD_MS) {
        run->usage_recorded_ms = now_ms;
        km_run_record(run, "usage");
        km_usage_record(&run->usage, run->chain);
        km_run_commit(run, NULL);
    }
    km_signals_sample(run->signals, &run->usage);
    return KM_OK;
}

static KM_RESULT take_cap(km_run *run, const json_t *report, json_t *reply, km_error *err) {
    (void)reply;
    KM_AUTO(km_free_drop) char *cap = text_of(report, "cap");
    KM_AUTO(km_free_drop) char *action = text_of(report, "action");
    KM_AUTO(km_free_drop) char *reason = text_of(report, "reason");
    uint64_t limit = 0;
    if (cap == NULL || action == NULL || reason == NULL ||
        !km_json_to_count(json_object_get(report, "limit"), &limit))
        return km_report_malformed(err, "cap");
    km_run_record_cap(run, cap, limit, action, reason);
    return KM_OK;
}

static KM_RESULT take_alert(km_run *run, const json_t *report, json_t *reply, km_error *err) {
    (void)reply;
    KM_AUTO(km_free_drop) char *signal = text_of(report, "signal");
    KM_AUTO(km_free_drop) char *action = text_of(report, "action");
    KM_AUTO(km_free_drop) char *reason = text_of(report, "reason");
    if (signal == NULL || action == NULL || reason == NULL)
        return km_report_malformed(err, "alert");
    km_run_record_alert(run, signal, action, reason);
    km_run_commit(run, NULL);
    KM_AUTO(km_free_drop) char *notice = km_format("alert: %s", reason);
    km_run_notice(run, notice);
    return KM_OK;
}

static KM_RESULT take_thaw(km_run *run, const json_t *report, json_t *reply, km_error *err) {
    (void)reply;
    uint64_t sender = 0;
    if (!km_json_to_count(json_object_get(report, "by"), &sender))
        return km_report_malformed(err, "thaw");
    km_caller owner = run->caller;
    owner.pid = (pid_t)KM_MIN(sender, (uint64_t)INT_MAX);
    return km_restraint_thaw(run->restraint, &owner, err);
}

static KM_RESULT take_obeyed(km_run *run, const json_t *report, json_t *reply, km_error *err) {
    (void)reply;
    uint64_t order = 0;
    if (!km_json_to_count(json_object_get(report, "order"), &order))
        return km_report_malformed(err, "obeyed");
    km_restraint_hear_obeyed(run->restraint, order, json_is_true(json_object_get(report, "frozen")));
    return KM_OK;
}

static KM_RESULT take_owner(km_run *run, const json_t *report, json_t *reply, km_error *err) {
    (void)reply;
    uint64_t id = 0;
    if (!km_json_to_count(json_object_get(report, "conn"), &id))
        return km_report_malformed(err, "owner");
    km_connections_hear_owner(run, id, report);
    return KM_OK;
}

static KM_RESULT take_withdrawal(km_run *run, const json_t *report, json_t *reply, km_error *err) {
    (void)reply;
    const char *id = json_string_value(json_object_get(report, "approval"));
    if (id == NULL)
        return km_report_malformed(err, "withdraw");
    km_approvals_withdraw(run, id, "the process has ended, or was asked to");
    return KM_OK;
}

km_report_taker *km_report_find(const char *op) {
    static const struct {
        const char *op;
        km_report_taker *take;
    } reports[] = {{"withdraw", take_withdrawal}, {"syscall", take_syscall}, {"failure", take_failure},
                   {"usage", take_usage},         {"cap", take_cap},         {"alert", take_alert},
                   {"thaw", take_thaw},           {"owner", take_owner},     {"obeyed", take_obeyed}};
    for (size_t i = 0; i < KM_COUNT(reports); i++)
        if (strcmp(op, reports[i].op) == 0)
            return reports[i].take;
    return NULL;
}
