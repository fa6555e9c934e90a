/* The ways in which an approval ends, each with its `approval` record. */
#include <stdio.h>

#include "proxy/approvals/desk.h"
#include "proxy/record.h"
#include "rules/amount.h"

/* The rule stays the one that escalated, and so does what it asks for beside the approval. */
static void conclude(km_verdict *verdict, km_code code) {
    verdict->decision = code == KM_E_NONE ? KM_ALLOW : KM_DENY;
    verdict->code = code;
}

/* The sandbox may read the reason, so it names nobody. */
void km_answer_apply(const km_answer *answer, km_verdict *verdict) {
    conclude(verdict, answer->allows ? KM_E_NONE : KM_E_APPROVAL_DENIED);
    snprintf(verdict->reason, sizeof verdict->reason, "an operator %s this%s",
             answer->allows ? "approved" : "denied", answer->is_for_run ? " for the rest of the run" : "");
}

static void begin_record(const km_question *question, const km_verdict *verdict) {
    const km_asker *asker = &question->asker;
    km_chain *chain = asker->run->chain;
    km_run_record_decision(asker->run, "approval", verdict);
    km_approval_add_to_record(question->approval, chain);
    if (asker->conn != 0)
        km_record_number(chain, "conn", asker->conn);
    km_process_record(asker->process, chain);
    if (asker->req != 0)
        km_record_number(chain, "req", asker->req);
    km_record_number(chain, "ms", km_loop_now_ms(&asker->run->worker->loop) - question->asked_ms);
}

static void commit(km_question *question, km_receipt *receipt) {
    km_run *run = question->asker.run;
    km_run_commit(run, receipt);
    km_desk_remove(run->desk, question);
}

void km_question_answer(km_question *question, const km_answer *answer) {
    km_chain *chain = question->asker.run->chain;
    km_answer_apply(answer, question->asker.verdict);
    begin_record(question, question->asker.verdict);
    km_caller_record(&answer->by, chain);
    km_record_word(chain, "scope", answer->is_for_run ? "run" : "once");
    if (strcmp(answer->id, question->approval->id) != 0)
        km_record_word(chain, "covered_by", answer->id);
    commit(question, question->asker.receipt);
}

void km_question_expire(km_question *question) {
    km_verdict *verdict = question->asker.verdict;
    conclude(verdict, KM_E_APPROVAL_TIMEOUT);
    snprintf(verdict->reason, sizeof verdict->reason, "this needs approval, and nobody answered within %s",
             km_amount_format(KM_AMOUNT_TIME, question->timeout_ms).text);
    begin_record(question, verdict);
    commit(question, question->asker.receipt);
}

static void record_withdrawal(km_question *question, const char *why, km_verdict *verdict,
                              km_receipt *receipt) {
    conclude(verdict, KM_E_APPROVAL_WITHDRAWN);
    snprintf(verdict->reason, sizeof verdict->reason, "the wait for approval is over: %.400s", why);
    begin_record(question, verdict);
    commit(question, receipt);
}

void km_question_withdraw(km_question *question, const char *why) {
    record_withdrawal(question, why, question->asker.verdict, question->asker.receipt);
}

void km_approval_abandon(km_approval *approval, const char *why) {
    if (approval->question == NULL)
        return;
    km_verdict verdict = *approval->question->asker.verdict;
    record_withdrawal(approval->question, why, &verdict, NULL);
}
