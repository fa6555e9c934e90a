/* An exchange's records: each decision, its alerts, and the response. */
#include "base/memory.h"
#include "proxy/exchange_git.h"
#include "proxy/exchange_json.h"
#include "proxy/exchange_state.h"
#include "proxy/monitor/signals.h"
#include "proxy/record.h"

static void add_ids(const km_exchange *exchange) {
    km_client_add_to_record(exchange->client);
    km_record_number(exchange->run->chain, "req", exchange->id);
}

static void add_secrets(const km_exchange *exchange) {
    const char *names[KM_COUNT(exchange->swap.keys)];
    for (size_t i = 0; i < exchange->swap.key_count; i++)
        names[i] = exchange->swap.keys[i]->spec->name;
    if (exchange->swap.key_count > 0)
        km_record_list(exchange->run->chain, "secrets", names, exchange->swap.key_count);
}

static void add_address(const km_exchange *exchange) {
    if (exchange->route.has_address)
        km_record_word(exchange->run->chain, "address", km_address_format(&exchange->route.address).text);
}

void km_exchange_record_alert(km_exchange *exchange, const char *signal, km_action action, const char *secret,
                              const char *reason) {
    km_run *run = exchange->run;
    km_run_record_alert(run, signal, km_action_name(action), reason);
    add_ids(exchange);
    km_run_record_target(run, &exchange->origin.host, exchange->origin.port);
    km_record_list(run->chain, "secrets", &secret, 1);
    km_run_commit(run, NULL);
}

static void raise_alert(km_exchange *exchange, const char *secret, const char *reason) {
    KM_AUTO(km_free_drop)
    char *what =
        km_format("the sandbox tried to send %s to %s; nothing was sent", secret, exchange->origin.host.text);
    km_exchange_record_alert(exchange, km_signal_name(KM_SIGNAL_TRIPWIRE),
                             km_signals_trip(exchange->run->signals, what), secret, reason);
}

/* Also when the rules refused the request first: a key aimed at a denied host is the plainest theft. */
static void check_tripwire(km_exchange *exchange) {
    for (size_t i = 0; i < exchange->swap.key_count; i++) {
        const km_secret_spec *secret = exchange->swap.keys[i]->spec;
        km_verdict verdict;
        km_decide_secret(secret, &exchange->facts, &verdict);
        if (verdict.code == KM_E_SECRET_WRONG_HOST)
            raise_alert(exchange, secret->name, verdict.reason);
    }
}

void km_exchange_count_denial(const km_exchange *exchange) {
    km_run_count_denial(
        exchange->run,
        &(km_denial){.verdict = &exchange->verdict,
                     .host = &exchange->origin.host,
                     .port = exchange->origin.port,
                     .process = &exchange->client->process,
                     .private_address = exchange->route.has_address ? &exchange->route.address : NULL,
                     .carried_fake = exchange->swap.key_count > 0});
}

void km_exchange_record_decision(km_exchange *exchange, const char *kind) {
    km_run *run = exchange->run;
    km_run_record_decision(run, kind, &exchange->verdict);
    km_approval_add_to_record(&exchange->approval, run->chain);
    add_ids(exchange);
    km_run_record_target(run, &exchange->origin.host, exchange->origin.port);
    if (exchange->request->method.len > 0)
        km_record_text(run->chain, "method", exchange->request->method);
    if (exchange->is_well_formed)
        km_record_text(run->chain, "path", km_head_path(exchange->request));
    if (exchange->push != NULL)
        km_push_add_to_record(exchange);
    add_secrets(exchange);
    add_address(exchange);
    km_inspection_add_to_record(exchange);
    if (exchange->verdict.needs_judge)
        km_record_flag(run->chain, "judge", true);
    km_run_commit(run, &exchange->receipt);
}

km_flow km_stage_record(km_exchange *exchange) {
    km_exchange_record_decision(exchange, "request");
    if (exchange->verdict.decision == KM_DENY) {
        check_tripwire(exchange);
        km_exchange_count_denial(exchange);
    }
    return KM_FLOW_NEXT;
}

/* Nobody asked for what is forbidden, so the summary and the monitor don't count it. */
void km_exchange_record_if_undecided(km_exchange *exchange) {
    if (exchange->verdict.decision == KM_DENY || (!exchange->awaits_body && exchange->showing == NULL))
        return;
    km_verdict_deny(&exchange->verdict, KM_E_BAD_REQUEST,
                    "the request was given up while its body was being read, and nothing was sent");
    km_exchange_record_decision(exchange, "request");
}

km_flow km_stage_await_record(km_exchange *exchange) {
    if (exchange->receipt.state == KM_RECEIPT_PENDING)
        return KM_FLOW_WAIT;
    if (km_run_is_recorded(exchange->run, &exchange->receipt))
        return KM_FLOW_NEXT;
    bool was_refused = exchange->verdict.decision == KM_DENY;
    km_verdict_deny(&exchange->verdict, KM_E_AUDIT_UNAVAILABLE, KM_UNRECORDED_REASON);
    return was_refused ? KM_FLOW_NEXT : KM_FLOW_REFUSE; /* a refusal goes ahead, on record or not */
}

void km_exchange_record_response(km_exchange *exchange, const km_error *broken_by) {
    km_run *run = exchange->run;
    km_count_response(&run->meters->counts, exchange->status,
                      km_loop_now_ms(&run->worker->loop) - exchange->started_ms);
    km_run_record(run, "response");
    add_ids(exchange);
    if (exchange->status != 0)
        km_record_number(run->chain, "status", exchange->status);
    add_address(exchange);
    if (exchange->provider_id[0] != '\0')
        km_record_text(run->chain, "request_id", km_slice_of(exchange->provider_id));
    if (exchange->scrub != NULL || exchange->echoes.count > 0)
        km_record_number(run->chain, "scrubbed", exchange->echoes.count);
    const char *doubt = exchange->has_doubtful_end
                            ? "the body ended without TLS's closing alert, so it may be cut short"
                            : NULL;
    km_run_record_transfer(run, exchange->up.body_bytes, exchange->down.body_bytes, exchange->started_ms,
                           broken_by != NULL ? broken_by->reason : doubt);
    km_run_commit(run, NULL);
}
