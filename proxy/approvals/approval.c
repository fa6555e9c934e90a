/* Whether a person is asked. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "proxy/approvals/desk.h"

/* Under half of a run's budget, past which its other traffic would be slowed. */
#define MAX_BODY_BYTES KM_MIB(96)

static const km_answer *standing_answer(const km_desk *desk, const km_digest *scope) {
    for (size_t i = 0; i < desk->standing_count; i++)
        if (km_slice_eq(km_digest_slice(&desk->standing[i].scope), km_digest_slice(scope)))
            return &desk->standing[i].answer;
    return NULL;
}

static void check_room(const km_desk *desk, const km_matter *matter, km_verdict *verdict) {
    if (desk->run->pending_approvals >= KM_MAX_PENDING)
        km_verdict_deny(verdict, KM_E_RATE_LIMITED, "this run is at its limit of %d pending approvals",
                        KM_MAX_PENDING);
    else if (desk->body_bytes + matter->body_bytes > MAX_BODY_BYTES)
        km_verdict_deny(verdict, KM_E_RATE_LIMITED,
                        "this run is at its limit of 96 MiB of bodies that wait for approval");
}

static void settle_if_known(km_approval *approval, const km_asker *asker, const km_matter *matter,
                            km_digest *scope) {
    approval->is_sought = true;
    if (asker->run->takes_no_approvals) {
        km_verdict_deny(asker->verdict, KM_E_APPROVAL_WITHDRAWN, "it needs approval, but the run has ended");
        return;
    }
    km_desk *desk = km_desk_of(asker->run);
    if (!km_hasher_digest(&desk->hasher, km_buffer_slice(&matter->scope_key), scope)) {
        km_verdict_deny(asker->verdict, KM_E_AUDIT_UNAVAILABLE, "OpenSSL has no SHA-256");
        return;
    }
    const km_answer *answer = standing_answer(desk, scope);
    if (answer == NULL) {
        check_room(desk, matter, asker->verdict);
        return;
    }
    memcpy(approval->id, answer->id, sizeof approval->id);
    km_answer_apply(answer, asker->verdict);
}

void km_approval_foresee(km_approval *approval, const km_asker *asker, const km_matter *matter) {
    km_digest scope;
    settle_if_known(approval, asker, matter, &scope);
}

static void draw_id(km_approval *approval) {
    char bytes[KM_APPROVAL_ID_LEN / 2];
    arc4random_buf(bytes, sizeof bytes);
    KM_AUTO(km_buffer_drop) km_buffer hex = {0};
    km_text_add_hex(&hex, (km_slice){bytes, sizeof bytes});
    memcpy(approval->id, km_buffer_text(&hex), sizeof approval->id);
}

void km_approval_seek(km_approval *approval, const km_asker *asker, km_matter *matter) {
    km_digest scope = {0};
    settle_if_known(approval, asker, matter, &scope);
    if (asker->verdict->decision != KM_ESCALATE)
        return;
    km_run *run = asker->run;
    draw_id(approval);
    approval->was_asked = true;
    asker->receipt->state = KM_RECEIPT_PENDING;
    km_question *question = KM_NEW(km_question);
    *question = (km_question){.approval = approval,
                              .asker = *asker,
                              .matter = *matter,
                              .scope = scope,
                              .asked_ms = km_loop_now_ms(&run->worker->loop),
                              .timeout_ms = run->task->approval_timeout_ms};
    *matter = (km_matter){0};
    km_desk_add(km_desk_of(run), question);
}

void km_approval_add_to_record(const km_approval *approval, km_chain *chain) {
    if (approval->id[0] != '\0')
        km_record_word(chain, "approval", approval->id);
}

bool km_approval_survives(const km_approval *approval, const km_verdict *fresh) {
    return fresh->decision == KM_ALLOW || (fresh->decision == KM_ESCALATE && approval->is_sought);
}

bool km_approval_was_refused(const km_verdict *verdict) {
    return verdict->code == KM_E_APPROVAL_DENIED || verdict->code == KM_E_APPROVAL_TIMEOUT;
}
