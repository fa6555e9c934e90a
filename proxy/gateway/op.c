#include "proxy/gateway/op.h"

#include "base/control/message.h"
#include "base/memory.h"
#include "proxy/admission.h"
#include "proxy/client.h"
#include "proxy/gateway/issue.h"
#include "proxy/gateway/run_facts.h"
#include "proxy/house.h"
#include "proxy/record.h"

typedef struct {
    km_errand *errand;
    km_resident resident; /* while a source may keep it waiting */
    km_issuing issuing;
    km_token token; /* a copy without the shapes, for the record */
    km_receipt receipt;
} order;

static void fail(order *self, const km_error *why) {
    km_errand *errand = self->errand;
    errand->failure = *why;
    km_issuing_drop(&self->issuing);
    km_resident_leave(&self->resident);
    km_errand_finish(errand);
}

static void on_recorded(km_job *job) {
    const order *self = KM_OWNER(job, order, receipt.job);
    if (self->receipt.state != KM_RECEIPT_WRITTEN)
        km_error_set(&self->errand->failure, KM_E_AUDIT_UNAVAILABLE, KM_UNRECORDED_REASON);
    km_errand_send_home(self->errand);
}

/* The token is handed out only once it is in the house's chain. */
static void record(km_letter *letter, km_worker *worker) {
    km_errand *errand = KM_OWNER(letter, km_errand, round.letter);
    order *self = errand->state;
    km_run *house = km_house_run(worker->fleet);
    km_run_record(house, "token");
    km_caller_record(&errand->caller, house->chain);
    km_token_record(&self->token, house->chain);
    km_record_text(house->chain, "for_task", km_slice_of(self->token.task));
    if (self->token.tool[0] != '\0')
        km_record_text(house->chain, "for_tool", km_slice_of(self->token.tool));
    self->receipt.job.run = on_recorded;
    km_run_commit(house, &self->receipt);
}

static void on_issued(km_issuing *issuing, const km_error *failure) {
    order *self = KM_OWNER(issuing, order, issuing);
    km_errand *errand = self->errand;
    if (failure != NULL) {
        fail(self, failure);
        return;
    }
    if (json_object_update(errand->reply, issuing->reply) < 0)
        km_out_of_memory();
    self->token = issuing->token;
    self->token.shapes = (km_buffer){0};
    km_issuing_drop(issuing);
    km_resident_leave(&self->resident);
    errand->round.letter.open = record;
    km_worker_post(errand->worker->fleet->workers[0], &errand->round.letter);
}

static void on_evict(km_resident *resident) {
    km_error why;
    km_error_set(&why, KM_E_CONTROL, "the keymoat server is shutting down");
    fail(KM_OWNER(resident, order, resident), &why);
}

/* NULL for an address such as 0.0.0.0, which tells a client nothing. */
static char *listening_address(const km_fleet *fleet) {
    km_address address;
    uint16_t port = 0;
    const km_address any_v4 = km_address_from_v4(0);
    if (!km_sockaddr_split(&fleet->listening.any, &address, &port) || km_address_eq(&address, &any_v4) ||
        km_address_eq(&address, &(km_address){0}))
        return NULL;
    return km_strdup(km_peer_of(&address, port).text);
}

static KM_RESULT start(order *self, km_error *err) {
    const km_errand *errand = self->errand;
    const km_fleet *fleet = errand->worker->fleet;
    const json_t *ttl = json_object_get(errand->request, "ttl_ms");
    KM_AUTO(km_free_drop) char *task = km_json_to_string(json_object_get(errand->request, "task"));
    KM_AUTO(km_free_drop) char *tool = km_json_to_string(json_object_get(errand->request, "tool"));
    KM_AUTO(km_free_drop) char *proxy = km_json_to_string(json_object_get(errand->request, "proxy"));
    if (proxy == NULL)
        proxy = listening_address(fleet);
    km_token_order wanted = {.task = task,
                             .tool = tool,
                             .issuer = errand->caller.uid,
                             .ttl_ms = KM_TOKEN_DEFAULT_TTL_MS,
                             .proxy = proxy};
    if (!fleet->is_shared)
        return km_fail(err, KM_E_USAGE, "only 'keymoat serve' issues tokens");
    if (task == NULL || (ttl != NULL && !km_json_to_count(ttl, &wanted.ttl_ms)))
        return km_fail(err, KM_E_CONTROL, "token needs a task, and ttl_ms is a number");
    KM_TRY(km_check_user(errand->worker, &errand->caller, task, err));
    return km_issuing_start(&self->issuing, errand->worker->edition, &wanted, err);
}

void km_op_token(km_errand *errand) {
    order *self = errand->state = KM_NEW(order);
    *self = (order){.errand = errand, .resident.on_evict = on_evict, .issuing.on_done = on_issued};
    km_error err;
    if (km_failed(start(self, &err)))
        fail(self, &err);
    else
        km_resident_move_in(&self->resident, errand->worker);
}
