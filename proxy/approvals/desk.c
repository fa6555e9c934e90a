/* Keeps a run's pending approvals, and watches their clocks and clients. */
#include "proxy/approvals/desk.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"
#include "proxy/wire/stream.h"

enum { TICK_MS = 250 };

bool km_question_is_open(const km_question *question) {
    return question->asker.receipt->state == KM_RECEIPT_WRITTEN;
}

uint64_t km_question_left_ms(const km_question *question) {
    uint64_t age_ms = km_loop_now_ms(&question->asker.run->worker->loop) - question->asked_ms;
    return question->timeout_ms - KM_MIN(age_ms, question->timeout_ms);
}

void km_desk_sweep(km_desk *desk) {
    for (km_question *question = desk->questions, *next = NULL; question != NULL; question = next) {
        next = question->next;
        if (question->asker.stream != NULL && km_stream_has_hung_up(question->asker.stream))
            km_question_withdraw(question, "the client closed its connection");
        else if (km_question_left_ms(question) == 0)
            km_question_expire(question);
    }
}

static void on_tick(void *owner) {
    km_desk *desk = owner;
    km_desk_sweep(desk);
    km_desk_announce(desk);
    if (desk->questions != NULL)
        km_timer_start(desk->tick, TICK_MS);
}

static void on_announce(km_job *job) {
    km_desk_announce(KM_OWNER(job, km_desk, announce_job));
}

km_desk *km_desk_of(km_run *run) {
    if (run->desk == NULL) {
        run->desk = KM_NEW(km_desk);
        *run->desk = (km_desk){.run = run,
                               .hasher = km_hasher_make(),
                               .tick = km_timer_new(&run->worker->loop, on_tick, run->desk),
                               .announce_job.run = on_announce};
    }
    return run->desk;
}

void km_desk_add(km_desk *desk, km_question *question) {
    km_run *run = desk->run;
    if (desk->questions == NULL)
        km_timer_start(desk->tick, TICK_MS);
    DL_APPEND(desk->questions, question);
    question->approval->question = question;
    question->shown_bytes = json_dumpb(question->matter.shown, NULL, 0, JSON_COMPACT);
    km_share_charge(&run->share, &question->charged,
                    sizeof *question + question->shown_bytes + question->matter.scope_key.capacity);
    desk->body_bytes += question->matter.body_bytes;
    run->pending_approvals++;
    km_defer(&run->worker->loop, KM_PHASE_TIDY, &desk->announce_job); /* by then its record is written */
}

void km_desk_remove(km_desk *desk, km_question *question) {
    DL_DELETE(desk->questions, question);
    question->approval->question = NULL;
    km_share_charge(&desk->run->share, &question->charged, 0);
    desk->body_bytes -= question->matter.body_bytes;
    desk->run->pending_approvals--;
    km_matter_drop(&question->matter);
    free(question);
}

km_question *km_desk_find(const km_run *run, const char *id) {
    km_question *question = run->desk != NULL ? run->desk->questions : NULL;
    while (question != NULL && strcmp(question->approval->id, id) != 0)
        question = question->next;
    return question;
}

void km_approvals_withdraw(km_run *run, const char *id, const char *why) {
    km_question *question = km_desk_find(run, id);
    if (question == NULL)
        return;
    km_receipt *receipt = question->asker.receipt;
    km_question_withdraw(question, why);
    receipt->hold = NULL; /* nothing is left to act on it, and a frozen run must not pile these up */
}

void km_approvals_review(km_run *run) {
    km_question *next = run->desk != NULL ? run->desk->questions : NULL;
    for (km_question *question = next; question != NULL; question = next) {
        next = question->next;
        if (question->asker.decide == NULL)
            continue;
        km_verdict fresh;
        question->asker.decide(question->approval, &fresh);
        if (!km_approval_survives(question->approval, &fresh))
            km_question_withdraw(question, fresh.reason);
    }
}

void km_approvals_close(km_run *run) {
    km_desk *desk = run->desk;
    run->takes_no_approvals = true;
    if (desk == NULL)
        return;
    for (km_question *question = desk->questions, *next = NULL; question != NULL; question = next) {
        next = question->next;
        km_question_withdraw(question, "the run ended");
    }
    km_job_cancel(&desk->announce_job);
    km_timer_free(desk->tick);
    km_hasher_drop(&desk->hasher);
    free(desk->standing);
    free(desk);
    run->desk = NULL;
}
