/* Which requests can go to the judge, and the life of their hearing. */
#include <stdlib.h>

#include "base/memory.h"
#include "proxy/judge/hearing.h"

static bool gives_keys_to_judge(const km_policy *policy) {
    return policy->judge.is_trusted && policy->judge.return_address == NULL;
}

/* A reload can withdraw the trust, but not extend it to the judge that a run began with. */
bool km_judge_may_see_keys(const km_run *run) {
    return gives_keys_to_judge(run->policy) && gives_keys_to_judge(run->current->policy);
}

static bool is_grpc(const km_head *request) {
    const km_slice grpc = KM_SLICE("application/grpc");
    const km_field *type = km_fields_find(request->fields, KM_SLICE("content-type"));
    return type != NULL && km_slice_eq_nocase(km_slice_take(type->value, grpc.len), grpc) &&
           !km_slice_starts(km_slice_skip(type->value, grpc.len),
                            KM_SLICE("-")); /* gRPC-Web suits HTTP/1.1 */
}

static km_flow check_form(km_exchange *exchange) {
    const km_head *request = exchange->request;
    const char *host = exchange->origin.host.text;
    if (request->upgrade.len > 0)
        return km_refuse(exchange, KM_E_UPGRADE_NOT_ALLOWED,
                         "requests to %s go through a judge, which can't judge a WebSocket's messages", host);
    if (is_grpc(request))
        return km_refuse(exchange, KM_E_REQUEST_NOT_ALLOWED,
                         "requests to %s go through a judge in HTTP/1.1, which can't carry gRPC", host);
    if (!exchange->origin.is_tls && km_slice_eq(request->target, KM_SLICE("*")))
        return km_refuse(exchange, KM_E_REQUEST_NOT_ALLOWED,
                         "plain requests to %s go through a judge, for which they need a path", host);
    return KM_FLOW_NEXT;
}

static bool has_judge(const km_run *run) {
    return run->policy->judge.has_proxy && (run->policy->judge.auth == NULL || run->launch_task->uses_judge);
}

km_flow km_stage_suit_judge(km_exchange *exchange) {
    const km_run *run = exchange->run;
    bool has_return = run->policy->judge.return_address != NULL;
    if (has_return && km_fields_find(exchange->request->fields, KM_TICKET_FIELD) != NULL)
        return km_refuse(exchange, KM_E_BAD_REQUEST, "only keymoat itself may set the header %s",
                         KM_TICKET_FIELD.ptr);
    if (!exchange->verdict.needs_judge)
        return KM_FLOW_NEXT;
    if (!has_judge(run))
        return km_refuse(exchange, KM_E_JUDGE_UNAVAILABLE,
                         "the request needs a judge, and this run began before its task had one");
    if (exchange->swap.key_count > 0 && !has_return && !km_judge_may_see_keys(run))
        return km_refuse(
            exchange, KM_E_JUDGE_UNAVAILABLE,
            "the judge would see the real key of %s, and has neither 'return' nor 'trusted: true'",
            exchange->swap.keys[0]->spec->name);
    return check_form(exchange);
}

void km_hearing_fail(km_hearing *hearing, const km_error *why) {
    km_exchange_after_step(hearing->exchange, &hearing->exchange->up, (km_status){why->code}, why);
}

static uint64_t patience_ms(const km_hearing *hearing) {
    return hearing->exchange->run->policy->judge.timeout_ms;
}

static void on_patience_over(void *owner) {
    km_hearing *hearing = owner;
    const char *failing = hearing->has_returned     ? "did not pass on the origin's response"
                          : hearing->expects_return ? "neither denied the request nor sent it back"
                                                    : "or the origin behind it did not answer";
    km_error why;
    km_error_set(&why, KM_E_JUDGE_UNAVAILABLE, "the judge %s within %g s (judge.timeout)", failing,
                 (double)patience_ms(hearing) / 1000);
    km_hearing_fail(hearing, &why);
}

void km_hearing_await_judge(km_hearing *hearing) {
    km_timer_start(hearing->patience, patience_ms(hearing));
}

static void begin_hearing(km_exchange *exchange) {
    km_run *run = exchange->run;
    km_hearing *hearing = exchange->hearing = KM_NEW(km_hearing);
    *hearing = (km_hearing){.exchange = exchange,
                            .patience = km_timer_new(&run->worker->loop, on_patience_over, hearing),
                            .expects_return = run->policy->judge.return_address != NULL,
                            .version = exchange->origin.version,
                            .imprint.share = &run->share};
    km_share_charge(&run->share, &hearing->charged, sizeof *hearing);
    exchange->origin.version = KM_VERSION_HTTP1;
    exchange->route.is_judged = true;
    exchange->route.is_plain = !exchange->origin.is_tls;
    if (run->judge_pool == NULL)
        run->judge_pool = km_pool_new(&run->share, run->edition->judge_roots);
}

km_flow km_stage_turn_to_judge(km_exchange *exchange) {
    if (exchange->verdict.needs_judge)
        begin_hearing(exchange);
    return KM_FLOW_NEXT;
}

void km_hearing_end(km_exchange *exchange) {
    km_hearing *hearing = exchange->hearing;
    if (hearing == NULL)
        return;
    if (hearing->return_leg != NULL)
        km_return_leg_abort(hearing->return_leg);
    km_ticket_withdraw(&hearing->ticket);
    km_imprint_drop(&hearing->imprint);
    km_timer_free(hearing->patience);
    km_share_charge(&exchange->run->share, &hearing->charged, 0);
    exchange->hearing = NULL;
    free(hearing);
}
