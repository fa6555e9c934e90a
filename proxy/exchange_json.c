#include "proxy/exchange_json.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/held_body.h"
#include "proxy/json/label.h"
#include "rules/json/sieve.h"

/* A millisecond or two, in the sieve's unit. */
#define WORK_A_TURN KM_KIB(256)
#define PIECE_BYTES KM_KIB(16)

typedef struct km_inspection km_inspection;
/* It returns WAIT when it has used up the allowance, and is then called again. */
typedef km_flow step(km_inspection *inspection, size_t *allowance);

struct km_inspection {
    km_exchange *exchange;
    const km_policy *policy; /* that has the duties' rules, kept through any reload */
    km_json_duties duties;
    size_t charged;
    km_job job;
    step *const *step;

    km_buffer *held; /* the body that will be sent */
    km_coding coding;
    km_decoder *decoder;
    km_buffer decoded;
    km_json_sieve *sieve;
    bool is_rewritten;
    size_t taken, hashed; /* of `held`, by the decoder and for a signature */
};

static km_share *share_of(const km_inspection *inspection) {
    return &inspection->exchange->run->share;
}

static void charge(km_inspection *inspection) {
    const km_exchange *exchange = inspection->exchange;
    size_t bytes = sizeof *inspection + inspection->decoded.capacity +
                   (exchange->grown_fields != NULL ? exchange->request->fields.count * sizeof(km_field) : 0) +
                   (inspection->decoder != NULL ? km_decoder_bytes(inspection->decoder) : 0) +
                   (inspection->sieve != NULL ? km_json_sieve_bytes(inspection->sieve) : 0);
    km_share_charge(share_of(inspection), &inspection->charged, bytes);
}

static void drop_tools(km_inspection *inspection) {
    km_decoder_free(inspection->decoder);
    km_json_sieve_free(inspection->sieve);
    km_buffer_drop(&inspection->decoded);
    inspection->decoder = NULL;
    inspection->sieve = NULL;
}

static km_flow refuse(km_inspection *inspection, km_code code, const char *flaw) {
    km_json_duties_refuse(&inspection->duties, code, flaw, &inspection->exchange->verdict);
    return KM_FLOW_REFUSE;
}

static km_flow decode_piece(km_inspection *inspection, size_t *allowance) {
    km_slice rest = km_slice_skip(km_buffer_slice(inspection->held), inspection->taken);
    km_slice given = km_slice_take(rest, PIECE_BYTES);
    km_slice input = given;
    char piece[PIECE_BYTES];
    size_t produced = 0;
    km_error err;
    if (km_failed(km_decode(inspection->decoder, &input, piece, sizeof piece, &produced, &err)))
        return refuse(inspection, KM_E_REQUEST_NOT_ALLOWED, "is not compressed as its Content-Encoding says");
    if (produced > KM_HELD_BODY_MAX_BYTES - km_buffer_len(&inspection->decoded))
        return refuse(inspection, KM_E_BODY_TOO_LARGE, "is over the limit of 64 MiB when it is decompressed");
    km_buffer_add(&inspection->decoded, (km_slice){piece, produced});
    size_t taken = given.len - input.len;
    inspection->taken += taken;
    *allowance -= KM_MIN(*allowance, KM_BYTES_AN_EFFORT + taken + produced);
    if (taken < rest.len || produced == sizeof piece)
        return KM_FLOW_WAIT;
    return km_decoder_is_whole(inspection->decoder)
               ? KM_FLOW_NEXT
               : refuse(inspection, KM_E_REQUEST_NOT_ALLOWED, "ends before its compression does");
}

static km_flow decode(km_inspection *inspection, size_t *allowance) {
    if (inspection->coding == KM_CODING_NONE)
        return KM_FLOW_NEXT;
    if (inspection->decoder == NULL)
        inspection->decoder = km_decoder_new(inspection->coding);
    km_flow flow = KM_FLOW_WAIT;
    while (flow == KM_FLOW_WAIT && *allowance > 0)
        flow = decode_piece(inspection, allowance);
    return flow;
}

static km_flow sift(km_inspection *inspection, size_t *allowance) {
    if (inspection->sieve == NULL)
        inspection->sieve =
            km_json_sieve_new(&inspection->duties,
                              inspection->coding == KM_CODING_NONE ? inspection->held : &inspection->decoded);
    km_sieve_result result = km_json_sieve_run(inspection->sieve, allowance, &inspection->exchange->verdict);
    return result == KM_SIEVE_PASSED       ? KM_FLOW_NEXT
           : result == KM_SIEVE_UNFINISHED ? KM_FLOW_WAIT
                                           : KM_FLOW_REFUSE;
}

/* The fakes are found again, since fields may have moved. */
static km_flow relabel(km_inspection *inspection, size_t *allowance) {
    km_exchange *exchange = inspection->exchange;
    *allowance -= KM_MIN(*allowance, exchange->request->fields.count);
    inspection->is_rewritten =
        inspection->duties.removed > 0 ||
        km_coded_body_is_ambiguous(inspection->coding, km_buffer_slice(inspection->held));
    if (inspection->is_rewritten && inspection->coding != KM_CODING_NONE)
        km_body_replace(exchange->client_leg, &inspection->decoded);
    drop_tools(inspection);
    km_fields_remove(&exchange->request->fields, KM_SLICE("expect")); /* it has been answered */
    if (km_buffer_len(inspection->held) > 0)
        exchange->grown_fields = km_label_as_json(exchange->request);
    if (inspection->is_rewritten)
        km_label_as_rewritten(exchange->request, km_buffer_len(inspection->held));
    km_error err;
    return km_exchange_flow(
        exchange, km_swap_find(&exchange->run->keyring, exchange->request, &exchange->swap, &err), &err);
}

static km_flow hash_for_signature(km_inspection *inspection, size_t *allowance) {
    km_exchange *exchange = inspection->exchange;
    if (exchange->signing == NULL || !inspection->is_rewritten)
        return KM_FLOW_NEXT;
    km_slice rest = km_slice_skip(km_buffer_slice(inspection->held), inspection->hashed);
    km_slice piece = km_slice_take(rest, *allowance);
    km_signing_add_body(exchange->signing, piece);
    inspection->hashed += piece.len;
    *allowance -= piece.len;
    if (piece.len < rest.len)
        return KM_FLOW_WAIT;
    km_signing_replace_body(exchange->signing, exchange->request->fields);
    return KM_FLOW_NEXT;
}

static step *const steps[] = {decode, sift, relabel, hash_for_signature, NULL};

/* A little in each turn, since other runs share the worker. */
static km_flow work(km_inspection *inspection) {
    km_share *share = share_of(inspection);
    if (!km_share_gives_turn(share, &inspection->job))
        return KM_FLOW_WAIT;
    size_t allowance = WORK_A_TURN;
    km_flow flow = KM_FLOW_NEXT;
    while (*inspection->step != NULL && (flow = (*inspection->step)(inspection, &allowance)) == KM_FLOW_NEXT)
        inspection->step++;
    share->effort += (WORK_A_TURN - allowance) / KM_BYTES_AN_EFFORT;
    charge(inspection);
    if (flow != KM_FLOW_WAIT)
        return flow;
    if (km_share_is_spent(share))
        return km_refuse(inspection->exchange, KM_E_RATE_LIMITED, KM_SHARE_SPENT_REASON);
    km_defer_to_next_turn(share->loop, &inspection->job);
    return KM_FLOW_WAIT;
}

static void on_turn(km_job *job) {
    km_exchange_advance(KM_OWNER(job, km_inspection, job)->exchange);
}

static void on_body_whole(void *user, km_slice body) {
    (void)body;
    km_exchange *exchange = user;
    if (exchange->inspection != NULL)
        km_exchange_advance(exchange);
}

static bool carries_content(const km_head *request) {
    return request->has_body || request->upgrade.len > 0;
}

km_flow km_stage_suit_json(km_exchange *exchange) {
    const km_run *run = exchange->run;
    bool is_upgrade = exchange->request->upgrade.len > 0;
    km_conditions possible = is_upgrade ? run->task->conditions : exchange->verdict.conditions;
    if ((possible & KM_CONDITION_JSON) == 0 || !carries_content(exchange->request))
        return KM_FLOW_NEXT;
    km_request_facts facts = km_exchange_facts_for_conditions(exchange);
    km_json_duties duties = km_json_duties_on(run->task, &facts);
    if (duties.count == 0)
        return KM_FLOW_NEXT;
    km_inspection *inspection = exchange->inspection = KM_NEW(km_inspection);
    *inspection = (km_inspection){.exchange = exchange,
                                  .policy = km_policy_retain(run->current->policy),
                                  .duties = duties,
                                  .job.run = on_turn,
                                  .step = steps};
    charge(inspection);
    const char *flaw = km_label_read(exchange->request, &inspection->coding);
    if (is_upgrade)
        return refuse(inspection, KM_E_UPGRADE_NOT_ALLOWED,
                      "of a WebSocket can't be read; use plain requests");
    return flaw != NULL ? refuse(inspection, KM_E_REQUEST_NOT_ALLOWED, flaw) : KM_FLOW_NEXT;
}

/* The body may be held already, for its signature's sake. */
km_flow km_stage_apply_json(km_exchange *exchange) {
    km_inspection *inspection = exchange->inspection;
    if (inspection == NULL)
        return KM_FLOW_NEXT;
    exchange->awaits_body = true;
    inspection->held = km_body_buffer(exchange->client_leg);
    if (inspection->held == NULL) {
        km_error err;
        km_status status = km_body_hold(&exchange->client_leg, exchange->request, &exchange->run->share,
                                        on_body_whole, &err);
        return km_failed(status) ? km_exchange_flow(exchange, status, &err) : KM_FLOW_WAIT;
    }
    km_flow flow = work(inspection);
    exchange->awaits_body = flow == KM_FLOW_WAIT;
    return flow;
}

bool km_inspection_suffices(const km_exchange *exchange) {
    const km_inspection *inspection = exchange->inspection;
    km_request_facts facts = km_exchange_facts_for_conditions(exchange);
    return !carries_content(exchange->request) ||
           km_json_duties_suffice(inspection != NULL ? &inspection->duties : &(km_json_duties){0},
                                  exchange->run->task, &facts);
}

void km_inspection_add_to_record(const km_exchange *exchange) {
    if (exchange->inspection == NULL || exchange->inspection->duties.removed == 0 ||
        exchange->verdict.decision == KM_DENY)
        return;
    const km_json_duties *duties = &exchange->inspection->duties;
    KM_AUTO(km_strings_drop) km_strings names = {0};
    for (size_t i = 0; i < duties->count; i++)
        if (duties->items[i].has_removed)
            km_strings_add(&names, km_slice_of(duties->items[i].rule->name));
    km_record_number(exchange->run->chain, "removed", duties->removed);
    km_record_list(exchange->run->chain, "removed_by", (const char *const *)names.items, names.count);
}

void km_inspection_end(km_exchange *exchange) {
    km_inspection *inspection = exchange->inspection;
    if (inspection == NULL)
        return;
    km_share_withdraw(share_of(inspection), &inspection->job);
    drop_tools(inspection);
    km_json_duties_drop(&inspection->duties);
    km_policy_release(inspection->policy);
    km_share_charge(share_of(inspection), &inspection->charged, 0);
    exchange->inspection = NULL;
    free(inspection);
}
