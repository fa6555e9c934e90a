/* The return leg: the exchange between the judge and the origin, in which the request gets its real keys. */
#include <errno.h>
#include <stdlib.h>

#include "base/memory.h"
#include "proxy/exchange_keys.h"
#include "proxy/judge/hearing.h"
#include "proxy/record.h"
#include "proxy/wire/h1_server.h"

/* It lasts as long as its server, which ends with the response. */
struct km_return_leg {
    km_hearing *hearing; /* NULL once the two have parted */
    km_server *server;
    km_exchange exchange; /* from when the server has read the request */
    km_head request;
    km_filter body_filter, head_filter;
};

static km_return_leg *leg_of(km_exchange *exchange) {
    return KM_OWNER(exchange, km_return_leg, exchange);
}

static KM_RESULT check_body(km_filter *filter, km_slice data, km_error *err) {
    km_hearing *hearing = KM_OWNER(filter, km_return_leg, body_filter)->hearing;
    while (data.len > 0) {
        KM_AUTO(km_buffer_drop) km_buffer piece = {0};
        if (!km_imprint_match(&hearing->imprint, &data, &piece))
            return km_hearing_fail_changed(hearing, "its body", err);
        if (km_buffer_len(&piece) > 0)
            KM_TRY(km_filter_body(filter->next, km_buffer_slice(&piece), err));
    }
    return KM_OK;
}

/* No trailers go on. The judge's are not the sandbox's, and the sandbox's were not judged: they follow the
 * verdict, and after a sized body HTTP/1.1 can't even carry them to the judge. */
static KM_RESULT check_end(km_filter *filter, km_ending *ending, km_error *err) {
    (void)ending;
    km_return_leg *leg = KM_OWNER(filter, km_return_leg, body_filter);
    if (!km_imprint_is_settled(&leg->hearing->imprint, &leg->request))
        return km_hearing_fail_changed(leg->hearing, "its body", err);
    return km_filter_end(filter->next, &(km_ending){0}, err);
}

/* Not every proxy can read an interim response. */
static KM_RESULT note_response(km_filter *filter, km_head *head, km_error *err) {
    if (km_head_is_interim(head))
        return KM_OK;
    KM_TRY(km_filter_head(filter->next, head, err));
    KM_OWNER(filter, km_return_leg, head_filter)->hearing->origins_status = head->status;
    return KM_OK;
}

void km_return_leg_add_filters(km_exchange *exchange) {
    static const km_filter_ops body_ops = {.body = check_body, .end = check_end};
    static const km_filter_ops head_ops = {.head = note_response};
    km_return_leg *leg = leg_of(exchange);
    km_pipe_add_filter(&exchange->up, &leg->body_filter, &body_ops);
    km_pipe_add_last_filter(&exchange->down, &leg->head_filter, &head_ops);
    leg->hearing->exchange->route.address = exchange->route.address;
    leg->hearing->exchange->route.has_address = true;
}

/* The sandbox's exchange makes the closing record for both. */
static void close_exchange(km_exchange *exchange, km_exchange *outer) {
    outer->echoes.count += exchange->echoes.count;
    outer->has_doubtful_end |= exchange->has_doubtful_end;
    km_exchange_release_upstream(exchange);
    exchange->client_leg->ops->release(exchange->client_leg);
    km_replay_forget(&exchange->replay);
    km_job_cancel(&exchange->receipt.job);
    km_share_charge(&exchange->run->share, &exchange->charged, 0);
}

static km_hearing *part(km_return_leg *leg) {
    km_hearing *hearing = leg->hearing;
    hearing->return_leg = NULL;
    leg->hearing = NULL;
    if (leg->exchange.run != NULL)
        close_exchange(&leg->exchange, hearing->exchange);
    return hearing;
}

void km_return_leg_abort(km_return_leg *leg) {
    part(leg);
    if (leg->exchange.run == NULL)
        leg->server->abort(leg->server, &(km_error){KM_E_SYSTEM, "the sandbox's request has ended"});
}

bool km_return_leg_still_holds(const km_return_leg *leg) {
    if (leg->exchange.run == NULL)
        return true;
    km_route route = leg->exchange.route;
    route.verdict = &leg->hearing->exchange->verdict;
    return km_route_still_holds(&route);
}

/* The sandbox hears of a refusal or a break directly, and not as the judge would retell it. */
void km_return_leg_finish(km_exchange *exchange, const km_error *broken_by) {
    km_hearing *hearing = part(leg_of(exchange));
    km_exchange *outer = hearing->exchange;
    if (exchange->verdict.decision != KM_ALLOW) {
        km_error why;
        km_error_set(&why, exchange->verdict.code, "%s", exchange->verdict.reason);
        outer->route.address = exchange->route.address;
        outer->route.has_address = exchange->route.has_address;
        km_hearing_fail(hearing, &why);
    } else if (broken_by != NULL) {
        km_hearing_fail(hearing, broken_by);
    } else if (!outer->down.has_begun) {
        km_hearing_await_judge(hearing);
    }
}

static void fail_by_judge(km_return_leg *leg, const char *cause) {
    km_error why;
    km_error_set(&why, KM_E_JUDGE_UNAVAILABLE, "the connection from the judge to judge.return failed: %s",
                 cause);
    km_hearing_fail(part(leg), &why);
}

static void on_judge_error(void *user, const km_error *err) {
    km_exchange *exchange = user;
    if (exchange->down.is_done)
        km_return_leg_finish(exchange, NULL);
    else
        fail_by_judge(leg_of(exchange), err->reason);
}

static void on_judge_body(void *user, km_slice data) {
    km_exchange_client_events.on_body(user, data);
}

static void on_judge_end(void *user, km_ending *ending) {
    km_exchange_client_events.on_end(user, ending);
}

static void on_judge_drain(void *user) {
    km_exchange_client_events.on_drain(user);
}

static km_flow record_return(km_exchange *exchange) {
    km_exchange_record_decision(exchange, "judge");
    return KM_FLOW_NEXT;
}

static km_stage *const return_way[] = {
    record_return,     km_stage_await_record, km_stage_ready_keys, km_stage_survey,
    km_stage_find_way, km_stage_connect,      km_stage_send,       NULL};

/* The head is the sandbox's. Only an empty body may have lost its chunks on the way. */
static void take_up_request(km_return_leg *leg, km_leg *judge, const km_head *returned) {
    const km_exchange *outer = leg->hearing->exchange;
    km_exchange *exchange = &leg->exchange;
    leg->request = *outer->request;
    leg->request.has_body &= returned->has_body;
    leg->request.has_length |= outer->request->has_body && !returned->has_body;
    *exchange = (km_exchange){.is_return_leg = true,
                              .id = outer->id,
                              .is_well_formed = true,
                              .origin = outer->origin,
                              .names_port = outer->names_port,
                              .facts = outer->facts,
                              .swap = outer->swap,
                              .signing = outer->signing,
                              .verdict = {.decision = KM_ALLOW, .reason = "the judge passed the request on"}};
    exchange->origin.version = leg->hearing->version;
    km_exchange_prepare(exchange, outer->client, judge, &leg->request);
    exchange->stage = return_way;
}

static void on_request(void *owner, km_leg *judge, km_head *returned, const km_error *fault) {
    static const km_leg_events events = {NULL, on_judge_body, on_judge_end, on_judge_drain, on_judge_error};
    km_return_leg *leg = owner;
    km_timer_stop(leg->hearing->patience);
    take_up_request(leg, judge, returned);
    judge->events = &events;
    if (fault != NULL) {
        km_exchange_refuse(&leg->exchange, fault);
        return;
    }
    if (returned->has_body && km_fields_find(returned->fields, KM_SLICE("expect")) != NULL)
        judge->ops->send_head(judge, &(km_head){.status = 100});
    km_exchange_advance(&leg->exchange);
}

static void on_close(void *owner) {
    km_return_leg *leg = owner;
    if (leg->hearing != NULL)
        fail_by_judge(leg, "it was closed");
    free(leg);
}

void km_return_leg_serve(km_hearing *hearing, km_stream *stream) {
    static const km_server_events events = {.on_request = on_request, .on_close = on_close};
    km_return_leg *leg = hearing->return_leg = KM_NEW(km_return_leg);
    leg->hearing = hearing;
    if (km_stream_join(stream, &hearing->exchange->run->share)) {
        leg->server = km_h1_serve_once(stream, &events, leg);
        return;
    }
    fail_by_judge(leg, strerror(errno));
    free(leg);
}
