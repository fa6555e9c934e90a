/* Takes the launcher's reports, and answers each once its records are in the log.
 *
 * But for the few execs that wait for approval, a reply is owed only until the end of the turn, and the
 * channel reads a bounded piece in each turn and none while replies are unsent. So any number of reports may
 * be under way, in bounded memory. */
#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"
#include "proxy/record.h"
#include "proxy/reports/exec.h"
#include "proxy/reports/report.h"
#include "proxy/session_state.h"

typedef struct km_owed_reply {
    km_session *session;
    km_receipt receipt;
    json_int_t id;
    json_t *reply;
    km_exec_case *exec; /* NULL for another report */
    struct km_owed_reply *prev, *next;
} owed_reply;

static void owed_free(owed_reply *owed, const char *why) {
    km_exec_case_free(owed->exec, why);
    km_job_cancel(&owed->receipt.job);
    json_decref(owed->reply);
    free(owed);
}

static void forget(km_session *session, owed_reply *owed, const char *why) {
    DL_DELETE(session->owed, owed);
    owed_free(owed, why);
}

static void on_recorded(km_job *job) {
    owed_reply *owed = KM_OWNER(job, owed_reply, receipt.job);
    km_session *session = owed->session;
    bool is_recorded = km_run_is_recorded(session->run, &owed->receipt);
    const char *approval = owed->exec != NULL ? km_exec_case_awaits(owed->exec) : NULL;
    if (is_recorded && approval != NULL) {
        km_channel_send(session->channel,
                        json_pack("{s:s, s:I, s:s}", "event", "held", "id", owed->id, "approval", approval));
        return;
    }
    if (owed->exec != NULL)
        km_exec_case_answer(owed->exec, owed->reply);
    km_channel_send(session->channel, is_recorded
                                          ? json_incref(owed->reply)
                                          : km_reply_failure(owed->id, &session->worker->journal.failure));
    forget(session, owed, KM_UNRECORDED_REASON);
}

KM_RESULT km_session_report(km_session *session, const char *op, const json_t *request, km_error *err) {
    km_report_taker *take = km_report_find(op);
    if (take == NULL && strcmp(op, "exec") != 0)
        return km_fail(err, KM_E_CONTROL, "there is no such op");
    if (session->is_busy || session->stage != KM_RUN_STARTED)
        return km_fail(err, KM_E_CONTROL, "%s is out of turn", op);
    if (!km_run_may_log_reports(session->run))
        return km_fail(err, KM_E_CAP_REACHED, "the run has been ended, and is past its log cap");
    /* That one is itself an answer, and a reply would wake the launcher for nothing. */
    if (take != NULL && strcmp(op, "owner") == 0)
        return take(session->run, request, NULL, err);
    json_int_t id = json_integer_value(json_object_get(request, "id"));
    owed_reply *owed = KM_NEW(owed_reply);
    *owed = (owed_reply){
        .session = session, .receipt.job.run = on_recorded, .id = id, .reply = km_reply_success(id)};
    km_status status = take != NULL
                           ? take(session->run, request, owed->reply, err)
                           : km_exec_case_open(session->run, request, &owed->receipt, &owed->exec, err);
    if (km_failed(status)) {
        owed_free(owed, err->reason);
        return status;
    }
    DL_APPEND(session->owed, owed);
    km_journal_commit(&session->worker->journal, &owed->receipt);
    return KM_OK;
}

void km_session_forget_reports(km_session *session) {
    while (session->owed != NULL)
        forget(session, session->owed, "the run ended");
}
