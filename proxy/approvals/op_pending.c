/* Lists the pending approvals of the runs that the caller may see. */
#include "base/control/message.h"
#include "base/memory.h"
#include "proxy/approvals/desk.h"
#include "proxy/approvals/ops.h"

/* Past this a reply has only ids, so that no run can crowd another's out of a message. */
#define MAX_LISTED_BYTES KM_MIB(4)
#define FRAME_BYTES KM_KIB(4) /* what an entry may have beside its matter's members */

typedef struct {
    const char *wanted; /* NULL for all */
    size_t bytes;
} listing;

static json_t *describe(const km_question *question) {
    const km_run *run = question->asker.run;
    const km_matter *matter = &question->matter;
    const km_verdict *verdict = question->asker.verdict;
    json_t *entry = km_must(json_pack(
        "{s:s, s:s, s:s, s:o, s:o, s:I, s:o*, s:o, s:I, s:I, s:o, s:o}", "id", question->approval->id, "kind",
        matter->kind, "run", run->id, "task", km_json_from_text(run->task->name), "user",
        km_json_from_text(run->caller.name), "uid", (json_int_t)run->caller.uid, "rule",
        km_json_from_text(verdict->rule[0] != '\0' ? verdict->rule : NULL), "reason",
        km_matter_masked(matter, km_slice_of(verdict->reason)), "age_ms",
        (json_int_t)(km_loop_now_ms(&run->worker->loop) - question->asked_ms), "left_ms",
        (json_int_t)km_question_left_ms(question), "summary",
        km_json_from_bytes(km_buffer_slice(&matter->summary)), "scope",
        km_json_from_bytes(km_buffer_slice(&matter->scope))));
    if (run->task->tool != NULL)
        json_object_set_new(entry, "tool", km_json_from_text(run->task->tool));
    json_object_update_new(entry, json_deep_copy(matter->shown)); /* another thread will have the reply */
    return entry;
}

static void list_run(km_errand *errand, km_desk *desk) {
    listing *state = errand->state;
    km_desk_sweep(desk);
    for (const km_question *question = desk->questions; question != NULL; question = question->next) {
        const char *id = question->approval->id;
        if (!km_question_is_open(question) || (state->wanted != NULL && strcmp(state->wanted, id) != 0))
            continue;
        if (state->bytes < MAX_LISTED_BYTES)
            json_array_append_new(json_object_get(errand->reply, "pending"), describe(question));
        else
            json_array_append_new(json_object_get(errand->reply, "more"), json_string(id));
        state->bytes += question->shown_bytes + FRAME_BYTES;
    }
}

static void list_worker(km_errand *errand, km_worker *worker) {
    for (km_run *run = worker->runs; run != NULL; run = run->next)
        if (run->desk != NULL && km_caller_may_operate(&errand->caller, run))
            list_run(errand, run->desk);
}

void km_op_pending(km_errand *errand) {
    const json_t *wanted = json_object_get(errand->request, "approval");
    if (wanted != NULL && !json_is_string(wanted)) {
        km_error_set(&errand->failure, KM_E_CONTROL, "'approval' must be an approval's id");
        km_errand_finish(errand);
        return;
    }
    listing *state = errand->state = KM_NEW(listing);
    state->wanted = json_string_value(wanted);
    json_object_update_new(errand->reply, km_must(json_pack("{s:[], s:[]}", "pending", "more")));
    km_errand_tour(errand, list_worker, km_errand_finish);
}
