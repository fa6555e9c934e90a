/* Counts a request towards its rules' rates and the run's caps: all of it that the client chose, since any of
 * it can carry data. */
#include "proxy/allowance.h"
#include "proxy/exchange_state.h"
#include "proxy/rates.h"

enum { FIELD_SYNTAX_BYTES = 4 }; /* as in HTTP/1.1, whichever version carries it */

static uint64_t size_of(km_fields fields) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < fields.count; i++)
        bytes += fields.items[i].name.len + fields.items[i].value.len + FIELD_SYNTAX_BYTES;
    return bytes;
}

static uint64_t head_bytes(const km_exchange *exchange) {
    const km_head *request = exchange->request;
    return request->method.len + exchange->origin.host.len + request->target.len + size_of(request->fields);
}

static km_flow foresee_caps(km_exchange *exchange, uint64_t body_bytes) {
    km_error err;
    km_status status = km_allowance_foresee_request(exchange->run, head_bytes(exchange) + body_bytes, &err);
    return km_exchange_flow(exchange, status, &err);
}

static bool has_rates(const km_exchange *exchange) {
    return (exchange->run->task->conditions & KM_CONDITION_RATE) != 0;
}

/* Without a `slot` it only looks. */
static bool fits_rates(km_exchange *exchange, km_rate_slot **slot) {
    const km_run *run = exchange->run;
    km_request_facts facts = km_exchange_facts_for_conditions(exchange);
    return km_rates_admit(run->worker->fleet->rates, run->task, &facts, km_loop_now_ms(&run->worker->loop),
                          slot, &exchange->verdict);
}

void km_exchange_settle_rates(km_exchange *exchange) {
    if (exchange->rate_slot != NULL)
        km_rates_settle(exchange->run->worker->fleet->rates, exchange->rate_slot,
                        km_exchange_has_set_out(exchange));
    exchange->rate_slot = NULL;
}

km_flow km_stage_spend(km_exchange *exchange) {
    if (exchange->verdict.decision == KM_ESCALATE) /* only if it is approved, and then */
        return KM_FLOW_NEXT;
    /* A cap comes first, or the client would be told to wait for nothing. */
    if (has_rates(exchange) &&
        (foresee_caps(exchange, 0) != KM_FLOW_NEXT || !fits_rates(exchange, &exchange->rate_slot)))
        return KM_FLOW_REFUSE;
    km_error err;
    km_status status =
        km_allowance_spend_request(exchange->client, &exchange->origin.host, head_bytes(exchange), &err);
    return km_exchange_flow(exchange, status, &err);
}

km_flow km_exchange_foresee_spending(km_exchange *exchange, uint64_t body_bytes) {
    if (foresee_caps(exchange, body_bytes) != KM_FLOW_NEXT)
        return KM_FLOW_REFUSE;
    return !has_rates(exchange) || fits_rates(exchange, NULL) ? KM_FLOW_NEXT : KM_FLOW_REFUSE;
}

static KM_RESULT spend(km_filter *filter, uint64_t bytes, km_error *err) {
    const km_exchange *exchange = KM_OWNER(filter, km_exchange, meter);
    return km_allowance_spend_upload(exchange->client, &exchange->origin.host, bytes, err);
}

static KM_RESULT meter_body(km_filter *filter, km_slice data, km_error *err) {
    KM_TRY(spend(filter, data.len, err));
    return km_filter_body(filter->next, data, err);
}

static KM_RESULT meter_end(km_filter *filter, km_ending *ending, km_error *err) {
    KM_TRY(spend(filter, size_of(ending->trailers), err));
    return km_filter_end(filter->next, ending, err);
}

void km_exchange_add_meter(km_exchange *exchange) {
    static const km_filter_ops ops = {.body = meter_body, .end = meter_end};
    km_pipe_add_filter(&exchange->up, &exchange->meter, &ops);
}
