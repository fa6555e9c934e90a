/* `ps`. All text in it is masked as in the log, cut short, and harmless on a terminal. */
#include "audit/format.h"
#include "audit/urls.h"
#include "base/control/message.h"
#include "base/memory.h"
#include "base/text.h"
#include "proxy/monitor/restraint.h"
#include "proxy/operate/runs.h"

enum { MAX_LIST_BYTES = 1024, MAX_TEXT_BYTES = 256, ITEM_BYTES = 16 /* so that empty ones count too */ };
#define MAX_REPLY_BYTES (KM_CONTROL_MAX_BYTES / 4 * 3)

typedef struct {
    size_t bytes, left_out;
} tally;

static json_t *printable(km_slice text, size_t max_bytes) {
    KM_AUTO(km_buffer_drop) km_buffer shown = {0};
    km_text_add_printable(&shown, km_slice_take(text, max_bytes));
    if (text.len > max_bytes)
        km_buffer_add_text(&shown, KM_CUT_MARK);
    return km_must(json_string(km_buffer_text(&shown)));
}

static json_t *masked(const km_run *run, const char *text) {
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    return text != NULL ? printable(km_mask_apply(run->mask, km_slice_of(text), &scratch), MAX_TEXT_BYTES)
                        : NULL;
}

/* The item that is cut is the last. */
static json_t *masked_list(const km_run *run, const km_strings *items) {
    json_t *list = km_must(json_array());
    for (size_t i = 0, room = MAX_LIST_BYTES; i < items->count; i++) {
        KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
        KM_AUTO(km_buffer_drop) km_buffer item = {0};
        km_urls_add_stripped(&item, km_mask_apply(run->mask, km_slice_of(items->items[i]), &scratch));
        json_array_append_new(list,
                              room > 0 ? printable(km_buffer_slice(&item), room) : json_string(KM_CUT_MARK));
        if (room == 0 || km_buffer_len(&item) > room)
            break;
        room -= KM_MIN(room, km_buffer_len(&item) + ITEM_BYTES);
    }
    return list;
}

static json_t *masked_map(const km_run *run, const km_strings *pairs) {
    KM_AUTO(km_json_drop) json_t *list = masked_list(run, pairs);
    json_t *map = km_must(json_object());
    for (size_t i = 0; i < json_array_size(list); i++) {
        km_slice value = km_slice_of(json_string_value(json_array_get(list, i)));
        KM_AUTO(km_free_drop) char *key = km_slice_dup(km_slice_cut(&value, '='));
        json_object_set_new(map, key, km_json_from_bytes(value));
    }
    return map;
}

void km_run_keep_for_listing(km_run *run, const km_strings *argv, const km_strings *labels) {
    json_decref(run->listing);
    run->listing =
        km_must(json_pack("{s:o, s:o}", "argv", masked_list(run, argv), "labels", masked_map(run, labels)));
}

static void add_count(json_t *object, const char *name, uint64_t count) {
    json_object_set_new(object, name, json_integer((json_int_t)count));
}

static json_t *describe(const km_run *run) {
    km_chain_identity identity = km_chain_identity_of(run->chain);
    json_t *entry = km_must(json_pack("{s:s, s:o, s:I, s:s, s:o*, s:o*, s:s, s:s}", "run", run->id, "user",
                                      masked(run, run->caller.name), "uid", (json_int_t)run->caller.uid,
                                      "task", identity.task, "tool", masked(run, identity.tool), "trace",
                                      masked(run, identity.trace), "kind", km_run_kind_name(run->kind),
                                      "state", km_restraint_state(run->restraint)));
    add_count(entry, "age_ms", km_loop_now_ms(&run->worker->loop) - run->started_ms);
    add_count(entry, "connections", run->totals.connections);
    add_count(entry, "requests", run->totals.requests);
    add_count(entry, "denied", run->totals.denied);
    add_count(entry, "sent", run->totals.sent);
    add_count(entry, "received", run->totals.received);
    add_count(entry, "pending", run->pending_approvals);
    add_count(entry, "worker", run->worker->index);
    add_count(entry, "proxy_memory", run->share.bytes);
    json_object_set_new(entry, "usage", km_usage_describe(&run->usage));
    /* A copy, since the reply goes on to other threads. */
    json_object_update_new(entry, run->listing != NULL ? json_deep_copy(run->listing)
                                                       : json_pack("{s:[], s:{}}", "argv", "labels"));
    return entry;
}

static void list_runs(km_errand *errand, km_worker *worker) {
    tally *self = errand->state;
    const char *prefix = json_string_value(json_object_get(errand->request, "prefix"));
    for (const km_run *run = worker->runs; run != NULL; run = run->next) {
        if (run->has_ended || !km_caller_may_operate(&errand->caller, run) ||
            (prefix != NULL && !km_slice_starts(km_slice_of(run->id), km_slice_of(prefix))))
            continue;
        KM_AUTO(km_json_drop) json_t *entry = describe(run);
        self->bytes += json_dumpb(entry, NULL, 0, JSON_COMPACT) + 1;
        if (self->bytes <= MAX_REPLY_BYTES)
            json_array_append(json_object_get(errand->reply, "runs"), entry);
        else
            self->left_out++;
    }
}

static void reply(km_errand *errand) {
    const tally *self = errand->state;
    add_count(errand->reply, "more", self->left_out);
    km_errand_finish(errand);
}

void km_op_ps(km_errand *errand) {
    const json_t *prefix = json_object_get(errand->request, "prefix");
    if (prefix != NULL && !json_is_string(prefix)) {
        km_error_set(&errand->failure, KM_E_CONTROL, "the prefix of ps must be a string");
        km_errand_finish(errand);
        return;
    }
    errand->state = KM_NEW(tally);
    json_object_set_new(errand->reply, "runs", km_must(json_array()));
    km_errand_tour(errand, list_runs, reply);
}
