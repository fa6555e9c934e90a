#include "proxy/record.h"

#include <time.h>

#include "base/memory.h"
#include "proxy/checkpoint.h"
#include "proxy/monitor/signals.h"
#include "proxy/notify.h"

#define DAY_MS (UINT64_C(24) * 60 * 60 * 1000)
#define LAST_WORDS_BYTES KM_MIB(1)

void km_run_record(km_run *run, const char *kind) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    km_record_begin(run->chain, kind, (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000);
}

void km_run_record_decision(km_run *run, const char *kind, const km_verdict *verdict) {
    km_run_record(run, kind);
    km_count_decision(&run->meters->counts, kind, verdict);
    km_record_word(run->chain, "decision", km_decision_name(verdict->decision));
    km_record_word(run->chain, "code", km_code_name(verdict->code));
    if (verdict->rule[0] != '\0')
        km_record_text(run->chain, "rule", km_slice_of(verdict->rule));
    km_record_text(run->chain, "reason", km_slice_of(verdict->reason));
}

void km_run_record_target(km_run *run, const km_host *host, uint16_t port) {
    km_record_text(run->chain, "host", km_host_slice(host));
    km_record_number(run->chain, "port", port);
}

void km_run_record_transfer(km_run *run, uint64_t sent, uint64_t received, uint64_t started_ms,
                            const char *aborted) {
    km_record_number(run->chain, "sent", sent);
    km_record_number(run->chain, "received", received);
    km_record_number(run->chain, "ms", km_loop_now_ms(&run->worker->loop) - started_ms);
    if (aborted != NULL)
        km_record_text(run->chain, "aborted", km_slice_of(aborted));
    run->totals.sent += sent;
    run->totals.received += received;
    run->meters->counts.sent += sent;
    run->meters->counts.received += received;
}

void km_run_record_alert(km_run *run, const char *signal, const char *action, const char *reason) {
    km_notify_alert(run, signal, action, reason);
    km_run_record(run, "alert");
    km_count_alert(&run->meters->counts, signal);
    km_record_text(run->chain, "signal", km_slice_of(signal));
    km_record_text(run->chain, "action", km_slice_of(action));
    km_record_text(run->chain, "reason", km_slice_of(reason));
}

void km_run_record_cap(km_run *run, const char *cap, uint64_t limit, const char *action, const char *reason) {
    km_run_record(run, "cap");
    km_record_text(run->chain, "cap", km_slice_of(cap));
    km_record_number(run->chain, "limit", limit);
    km_record_text(run->chain, "action", km_slice_of(action));
    km_record_text(run->chain, "reason", km_slice_of(reason));
    km_run_commit(run, NULL);
}

static uint64_t log_cap(const km_run *run) {
    const km_caps *caps = &run->caps;
    return caps->is_named[KM_CAP_LOG] ? caps->values[KM_CAP_LOG] : KM_DEFAULT_LOG_CAP;
}

static void on_log_cap(km_job *job) {
    km_run *run = KM_OWNER(job, km_run, log_cap_job);
    if (km_run_is_stopped(run))
        return;
    KM_AUTO(km_free_drop)
    char *reason = km_format("the run reached its log cap of %s a day; to raise it, use --cap log=VALUE",
                             km_cap_format(KM_CAP_LOG, log_cap(run)).text);
    km_run_record_cap(run, km_cap_name(KM_CAP_LOG), log_cap(run), "kill", reason);
    run->events->on_must_end(run->owner, "cap", reason);
}

static void check_log_cap(km_run *run) {
    km_loop *loop = &run->worker->loop;
    uint64_t bytes = km_chain_bytes(run->chain);
    if (km_loop_now_ms(loop) - run->log_day_start_ms >= DAY_MS) {
        run->log_day_start_ms = km_loop_now_ms(loop);
        run->log_day_start_bytes = bytes;
    }
    if (bytes - run->log_day_start_bytes > log_cap(run)) {
        run->log_cap_job.run = on_log_cap;
        km_defer(loop, KM_PHASE_WORK, &run->log_cap_job);
    }
}

bool km_run_may_log_reports(const km_run *run) {
    uint64_t bytes = km_chain_bytes(run->chain) - run->log_day_start_bytes;
    return !km_run_is_stopped(run) || bytes - KM_MIN(bytes, LAST_WORDS_BYTES) <= log_cap(run);
}

void km_run_commit(km_run *run, km_receipt *receipt) {
    km_record_end(run->chain);
    km_journal_commit(&run->worker->journal, receipt);
    if (receipt != NULL)
        receipt->hold = &run->hold;
    km_checkpoint_consider(run);
    check_log_cap(run);
}

bool km_run_commit_now(km_run *run) {
    km_receipt receipt = {0};
    km_run_commit(run, &receipt);
    km_journal_flush(&run->worker->journal);
    km_job_cancel(&receipt.job);
    return receipt.state == KM_RECEIPT_WRITTEN;
}

bool km_run_is_recorded(km_run *run, const km_receipt *receipt) {
    if (receipt->state == KM_RECEIPT_WRITTEN)
        return true;
    if (!run->has_told_of_log_failure) {
        KM_AUTO(km_free_drop)
        char *message = km_format("%s; all traffic and commands are refused until it can be written",
                                  run->worker->journal.failure.reason);
        run->events->on_notice(run->owner, message);
    }
    run->has_told_of_log_failure = true;
    return false;
}

/* A lookup is mostly followed by its request, and a failure upstream is not the sandbox's doing. */
static void signal_denial(km_run *run, const km_denial *denial) {
    enum { FIRST_SERVER_ERROR = 500 };
    km_code code = denial->verdict->code;
    if (denial->name != NULL)
        km_signals_count(run->signals,
                         code == KM_E_SYSCALL_NOT_ALLOWED ? KM_SIGNAL_DENIED_SYSCALLS
                                                          : KM_SIGNAL_DENIED_COMMANDS,
                         1, denial->name, denial->process);
    else if (denial->port != 0 && km_code_http_status(code) < FIRST_SERVER_ERROR)
        km_signals_count(run->signals, KM_SIGNAL_DENIED_REQUESTS, 1,
                         denial->host != NULL ? denial->host->text : NULL, denial->process);
}

void km_run_count_denial(km_run *run, const km_denial *denial) {
    signal_denial(run, denial);
    run->totals.denied++;
    km_denials_add(&run->denials, denial);
}
