/* The order of an exchange's stages, and its beginning and end. */
#include "proxy/exchange.h"

#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"
#include "proxy/exchange_git.h"
#include "proxy/exchange_json.h"
#include "proxy/exchange_keys.h"
#include "proxy/exchange_refresh.h"
#include "proxy/exchange_registry.h"
#include "proxy/judge/hearing.h"

static km_stage *const usual_way[] = {
    km_stage_normalise,        /* one spelling of the host; nothing ambiguous */
    km_stage_divert_refresh,   /* a login's refresh goes another way, and never leaves */
    km_stage_decide,           /* the task's rules, and whether each fake may be swapped */
    km_stage_refuse_foreign,   /* a secret's host gets no credential but the fakes */
    km_stage_suit_judge,       /* if it needs the judge, it is of a kind that can go there */
    km_stage_suit_json,        /* if a rule must read its body, that is of a kind that can be read */
    km_stage_suit_registry,    /* to a package registry, it is a plain read */
    km_stage_check_git,        /* a push's refs, which open its body */
    km_stage_foresee_approval, /* if it is escalated: is the answer known, or would none matter? */
    km_stage_read_signature,   /* AWS's: its form, and whether its scope fits the host */
    km_stage_verify_signature, /* against the fake secret key, which may take the whole body */
    km_stage_apply_json,       /* so that what is shown, counted and recorded is what is left of it */
    km_stage_seek_approval,    /* with the whole body, so that what is shown is what is sent */
    km_stage_spend,            /* the rules' rates, and the run's caps on requests and upload */
    km_stage_record,           /* nothing has left yet, not even a DNS query */
    km_stage_await_record,     /* and nothing does until the record is written */
    km_stage_await_approval,   /* nor until a person's answer is on record too */
    km_stage_ready_keys,       /* each key is read again or renewed, if that is due */
    km_stage_check_package,    /* a download is listed and old enough, by the registry's own word */
    km_stage_turn_to_judge,    /* from here on a judge may stand for the origin */
    km_stage_survey,           /* the machine's resolver settings and own addresses */
    km_stage_find_way,         /* a pooled connection or the host's addresses, each past the guard */
    km_stage_connect,          /* to one of those, with its certificate verified */
    km_stage_send,             /* only here does a real key meet the request */
    NULL,
};

static km_stage *const retry_way[] = {km_stage_survey, km_stage_find_way, km_stage_connect, km_stage_send,
                                      NULL};

static km_stage *const refusal_way[] = {km_stage_record, km_stage_await_record, km_stage_answer_refusal,
                                        NULL};

/* The sandbox's own exchange puts it on record. */
static km_stage *const return_legs_refusal_way[] = {km_stage_answer_refusal, NULL};

void km_exchange_release_upstream(km_exchange *exchange) {
    if (exchange->connector != NULL)
        km_connector_cancel(exchange->connector);
    if (exchange->upstream_leg != NULL)
        exchange->upstream_leg->ops->release(exchange->upstream_leg);
    km_job_cancel(&exchange->thaw_job);
    km_order_rest(exchange->order);
    km_scrub_free(exchange->scrub);
    exchange->scrub = NULL;
    exchange->connector = NULL;
    exchange->upstream_leg = NULL;
}

static void turn_to_refusal(km_exchange *exchange) {
    km_exchange_abandon_approval(exchange, exchange->verdict.reason);
    km_hearing_end(exchange);
    km_inspection_end(exchange);
    km_exchange_release_upstream(exchange);
    exchange->client_leg->ops->set_reading(exchange->client_leg, false);
    exchange->stage = exchange->is_return_leg ? return_legs_refusal_way : refusal_way;
}

void km_exchange_advance(km_exchange *exchange) {
    while (*exchange->stage != NULL) {
        km_flow flow = (*exchange->stage)(exchange);
        if (flow == KM_FLOW_WAIT)
            return;
        if (flow == KM_FLOW_REFUSE)
            turn_to_refusal(exchange);
        else
            exchange->stage++;
    }
}

static void on_resume(km_job *job) {
    km_exchange_advance(KM_OWNER(job, km_exchange, receipt.job));
}

km_flow km_exchange_flow(km_exchange *exchange, km_status status, const km_error *err) {
    return km_failed(status) ? km_refuse(exchange, err->code, "%s", err->reason) : KM_FLOW_NEXT;
}

void km_exchange_refuse(km_exchange *exchange, const km_error *why) {
    km_verdict_deny(&exchange->verdict, why->code, "%s", why->reason);
    turn_to_refusal(exchange);
    km_exchange_advance(exchange);
}

void km_exchange_retry(km_exchange *exchange) {
    km_exchange_release_upstream(exchange);
    exchange->client_leg->ops->set_reading(exchange->client_leg, false);
    exchange->retries++;
    exchange->stage = retry_way;
    km_exchange_advance(exchange);
}

static void destroy(km_job *job) {
    km_exchange *exchange = KM_OWNER(job, km_exchange, receipt.job);
    free(exchange->signing);
    free(exchange->grown_fields);
    free(exchange);
}

void km_exchange_finish(km_exchange *exchange, const km_error *broken_by) {
    if (exchange->is_return_leg) {
        km_return_leg_finish(exchange, broken_by);
        return;
    }
    km_run *run = exchange->run;
    km_hearing_end(exchange);
    km_exchange_record_if_undecided(exchange);
    km_exchange_abandon_approval(exchange, broken_by != NULL ? broken_by->reason : "the request ended");
    if (exchange->verdict.decision == KM_ALLOW)
        km_exchange_record_response(exchange, broken_by);
    km_exchange_release_upstream(exchange);
    exchange->client_leg->ops->release(exchange->client_leg);
    km_replay_forget(&exchange->replay);
    km_inspection_end(exchange);
    km_exchange_settle_rates(exchange);
    if (exchange->push != NULL)
        km_push_end(exchange);
    if (exchange->signing != NULL)
        km_signing_end(exchange->signing);
    km_order_free(exchange->order);
    km_share_charge(&run->share, &exchange->charged, 0);
    DL_DELETE(run->exchanges, exchange);
    km_defer_destroy(&run->worker->loop, &exchange->receipt.job, destroy);
}

void km_exchange_prepare(km_exchange *exchange, const km_client *client, km_leg *leg, km_head *request) {
    km_run *run = client->run;
    exchange->run = run;
    exchange->client = client;
    exchange->started_ms = km_loop_now_ms(&run->worker->loop);
    exchange->receipt.job.run = on_resume;
    exchange->request = request;
    exchange->route = (km_route){.run = run,
                                 .host = &exchange->origin.host,
                                 .job = &exchange->receipt.job,
                                 .verdict = &exchange->verdict};
    exchange->replay.share = &run->share;
    exchange->client_leg = leg;
    leg->events = &km_exchange_client_events;
    leg->user = exchange;
    km_share_charge(&run->share, &exchange->charged, sizeof *exchange);
}

void km_exchange_begin(const km_client *client, km_leg *leg, km_head *request, const km_error *fault) {
    km_run *run = client->run;
    km_exchange *exchange = KM_NEW(km_exchange);
    km_exchange_prepare(exchange, client, leg, request);
    DL_APPEND(run->exchanges, exchange);
    exchange->id = ++run->totals.requests;
    exchange->stage = usual_way;
    exchange->origin = (km_origin){.host = client->host, .port = client->port, .is_tls = client->is_tls};
    if (fault != NULL)
        km_exchange_refuse(exchange, fault);
    else
        km_exchange_advance(exchange);
}
