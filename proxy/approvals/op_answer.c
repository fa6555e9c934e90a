/* Takes a person's answer. Each is written to the log at once, so that the reply can say that it is there. */
#include "base/control/message.h"
#include "base/memory.h"
#include "proxy/approvals/desk.h"
#include "proxy/approvals/ops.h"

/* Remembers the answer for the run, and gives it to those that already wait in its scope. */
static json_t *let_stand(km_desk *desk, const km_standing_answer *standing) {
    desk->standing = km_resize(desk->standing, desk->standing_count + 1, sizeof *desk->standing);
    desk->standing[desk->standing_count++] = *standing;
    json_t *covered = km_must(json_array());
    for (km_question *question = desk->questions, *next = NULL; question != NULL; question = next) {
        next = question->next;
        if (!km_question_is_open(question) ||
            !km_slice_eq(km_digest_slice(&question->scope), km_digest_slice(&standing->scope)))
            continue;
        json_array_append_new(covered, json_string(question->approval->id));
        km_question_answer(question, &standing->answer);
    }
    km_journal_flush(&desk->run->worker->journal);
    return covered;
}

static KM_RESULT give(km_question *question, const km_answer *answer, json_t *reply, km_error *err) {
    km_run *run = question->asker.run;
    km_journal *journal = &run->worker->journal;
    const km_receipt *receipt = question->asker.receipt;
    km_standing_answer standing = {question->scope, *answer};
    if (answer->is_for_run && run->desk->standing_count == KM_MAX_STANDING)
        return km_fail(err, KM_E_RATE_LIMITED,
                       "run %s is at its limit of %d answers for the run; answer this one alone", run->id,
                       KM_MAX_STANDING);
    json_object_set_new(reply, "run", json_string(run->id));
    json_object_set_new(reply, "summary", km_json_from_bytes(km_buffer_slice(&question->matter.summary)));
    if (answer->is_for_run)
        json_object_set_new(reply, "scope", km_json_from_bytes(km_buffer_slice(&question->matter.scope)));
    km_question_answer(question, answer);
    km_journal_flush(journal);
    if (receipt->state != KM_RECEIPT_WRITTEN)
        return km_fail(err, KM_E_AUDIT_UNAVAILABLE, "it was refused, as your answer is not on record: %.600s",
                       journal->failure.reason);
    if (answer->is_for_run)
        json_object_set_new(reply, "covered", let_stand(run->desk, &standing));
    return KM_OK;
}

static void look_on_worker(km_errand *errand, km_worker *worker) {
    const km_answer *answer = errand->state;
    for (km_run *run = worker->runs; run != NULL; run = run->next) {
        if (km_desk_find(run, answer->id) == NULL)
            continue;
        km_desk_sweep(run->desk);
        km_question *question = km_desk_find(run, answer->id);
        if (question != NULL && km_question_is_open(question) &&
            !km_failed(give(question, answer, errand->reply, &errand->failure)))
            errand->failure.code = KM_E_NONE;
    }
}

static KM_RESULT read_answer(const km_errand *errand, km_answer *answer, km_error *err) {
    const json_t *id = json_object_get(errand->request, "approval");
    const json_t *for_run = json_object_get(errand->request, "for_run");
    if (!km_caller_is_admin(&errand->caller, errand->worker))
        return km_fail(err, KM_E_CALLER_NOT_ALLOWED, "only 'admins' may %s, and user %s is not among them",
                       errand->op, errand->caller.name);
    if (!json_is_string(id) || (for_run != NULL && !json_is_boolean(for_run)))
        return km_fail(err, KM_E_CONTROL, "%s lacks a member, or has one of the wrong type", errand->op);
    if (json_string_length(id) == KM_APPROVAL_ID_LEN)
        memcpy(answer->id, json_string_value(id), KM_APPROVAL_ID_LEN);
    answer->by = errand->caller;
    answer->is_for_run = json_is_true(for_run);
    return KM_OK;
}

static void begin(km_errand *errand, bool allows) {
    km_answer *answer = errand->state = KM_NEW(km_answer);
    answer->allows = allows;
    if (km_failed(read_answer(errand, answer, &errand->failure))) {
        km_errand_finish(errand);
        return;
    }
    km_error_set(&errand->failure, KM_E_NOT_FOUND, "no such approval is pending"); /* until it is found */
    km_errand_tour(errand, look_on_worker, km_errand_finish);
}

void km_op_approve(km_errand *errand) {
    begin(errand, true);
}

void km_op_deny(km_errand *errand) {
    begin(errand, false);
}
