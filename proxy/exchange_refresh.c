#include "proxy/exchange_refresh.h"

#include "proxy/held_body.h"
#include "proxy/tokens/refresh.h"
#include "rules/token_endpoint.h"
#include "rules/verdict.h"

static void on_body_held(void *user, km_slice body) {
    km_exchange *exchange = user;
    KM_AUTO(km_buffer_drop) km_buffer answer = {0};
    km_error err;
    if (km_failed(km_refresh_answer(exchange->run, &exchange->facts, body, &answer, &err))) {
        km_exchange_refuse(exchange, &err);
        return;
    }
    km_field fields[] = {{.name = KM_SLICE("content-type"), .value = KM_SLICE("application/json")},
                         {.name = KM_SLICE("cache-control"), .value = KM_SLICE("no-store")}};
    km_head head = {.status = 200,
                    .fields = {fields, KM_COUNT(fields)},
                    .has_body = true,
                    .has_length = true,
                    .length = km_buffer_len(&answer)};
    km_leg *client = exchange->client_leg;
    client->ops->send_head(client, &head);
    client->ops->send_body(client, km_buffer_slice(&answer));
    client->ops->send_end(client, &(km_ending){0});
    exchange->status = head.status;
    exchange->down.body_bytes = head.length;
    km_exchange_finish(exchange, NULL);
}

static km_flow read_body(km_exchange *exchange) {
    km_error err;
    if (km_failed(km_body_hold(&exchange->client_leg, exchange->request, &exchange->run->share, on_body_held,
                               &err)))
        return km_refuse(exchange, err.code, "%s", err.reason);
    return KM_FLOW_NEXT;
}

/* The first stands for the stage that is running. */
static km_stage *const refresh_way[] = {km_stage_divert_refresh, km_stage_spend, km_stage_record,
                                        km_stage_await_record,   read_body,      NULL};

km_flow km_stage_divert_refresh(km_exchange *exchange) {
    const km_task *task = exchange->run->launch_task;
    exchange->is_diverted =
        exchange->request->has_body && km_decide_login_refresh(task, &exchange->facts, &exchange->verdict);
    if (exchange->is_diverted)
        exchange->stage = refresh_way;
    return KM_FLOW_NEXT;
}
