/* Takes the launcher's reports, and answers each once its records are in the log.
 *
 * A reply is owed only until the end of the turn, and the channel reads a bounded piece in each turn and none
 * while replies are unsent. So any number of reports may be under way, in bounded memory. */
#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"
#include "proxy/record.h"
#include "proxy/reports/report.h"
#include "proxy/session_state.h"

typedef struct km_owed_reply {
    km_session *session;
    km_receipt receipt;
    json_int_t id;
    json_t *reply;
    struct km_owed_reply *prev, *next;
} owed_reply;

static void forget(km_session *session, owed_reply *owed) {
    DL_DELETE(session->owed, owed);
    km_job_cancel(&owed->receipt.job);
    json_decref(owed->reply);
    free(owed);
}

static void on_recorded(km_job *job) {
    owed_reply *owed = KM_OWNER(job, owed_reply, receipt.job);
    km_session *session = owed->session;
    km_channel_send(session->channel, km_run_is_recorded(session->run, &owed->receipt)
                                          ? json_incref(owed->reply)
                                          : km_reply_failure(owed->id, &session->worker->journal.failure));
    forget(session, owed);
}

KM_RESULT km_session_report(km_session *session, const char *op, const json_t *request, km_error *err) {
    km_report_taker *take = km_report_find(op);
    if (take == NULL)
        return km_fail(err, KM_E_CONTROL, "there is no such op");
    if (session->is_busy || session->stage != KM_RUN_STARTED)
        return km_fail(err, KM_E_CONTROL, "%s is out of turn", op);
    json_int_t id = json_integer_value(json_object_get(request, "id"));
    KM_AUTO(km_json_drop) json_t *reply = km_reply_success(id);
    KM_TRY(take(session->run, request, reply, err));
    owed_reply *owed = KM_NEW(owed_reply);
    *owed = (owed_reply){
        .session = session, .receipt.job.run = on_recorded, .id = id, .reply = json_incref(reply)};
    DL_APPEND(session->owed, owed);
    km_journal_commit(&session->worker->journal, &owed->receipt);
    return KM_OK;
}

void km_session_forget_reports(km_session *session) {
    while (session->owed != NULL)
        forget(session, session->owed);
}
