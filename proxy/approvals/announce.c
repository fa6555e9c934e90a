/* Tells the launcher and the `notify` hook of pending approvals, at a pace that a person can bear. Past it an
 * announcement waits its turn, and is left out only if the approval has ended by then. */
#include "base/control/message.h"
#include "base/memory.h"
#include "proxy/approvals/desk.h"
#include "proxy/notify.h"

enum { PAUSE_MS = 2000, BURST = 8 };

static void announce(km_question *question) {
    km_run *run = question->asker.run;
    km_slice summary = km_buffer_slice(&question->matter.summary);
    uint64_t left_ms = km_question_left_ms(question);
    question->is_announced = true;
    km_notify_pending(run, &(km_pending_notice){.id = question->approval->id,
                                                .kind = question->matter.kind,
                                                .rule = question->asker.verdict->rule,
                                                .summary = km_buffer_slice(&question->matter.posted),
                                                .left_ms = left_ms});
    if (run->events->on_question != NULL)
        run->events->on_question(
            run->owner,
            km_must(json_pack("{s:s, s:s, s:o, s:I}", "event", "pending", "approval", question->approval->id,
                              "summary", km_json_from_bytes(summary), "left_ms", (json_int_t)left_ms)));
}

void km_desk_announce(km_desk *desk) {
    uint64_t now_ms = km_loop_now_ms(&desk->run->worker->loop);
    desk->announced_until_ms = KM_MAX(desk->announced_until_ms, now_ms);
    for (km_question *question = desk->questions; question != NULL; question = question->next) {
        if (question->is_announced || !km_question_is_open(question))
            continue;
        if (desk->announced_until_ms - now_ms > (uint64_t)(BURST - 1) * PAUSE_MS)
            return;
        desk->announced_until_ms += PAUSE_MS;
        announce(question);
    }
}
