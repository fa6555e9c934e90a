/* What an exchange sends to the judge, and what it makes of the answer. */
#include "proxy/judge/hearing.h"

enum { CONTINUE = 100, FORBIDDEN = 403, LOGIN_REQUIRED = 407, TOO_MANY_REQUESTS = 429, BAD_GATEWAY = 502 };

/* How a link's errors name its peer. */
#define THE_ORIGIN KM_SLICE("the origin")

static km_hearing *hearing_of(km_filter *filter) {
    return KM_OWNER(filter, km_hearing, filter);
}

static void add_field(km_head *head, km_slice name, const km_buffer *value) {
    if (km_buffer_len(value) > 0)
        head->fields.items[head->fields.count++] =
            (km_field){name, km_buffer_slice(value), value->is_sensitive};
}

/* A proxy gets a plain request with the whole URL, and with the login that a CONNECT would have had. */
static void address_to_proxy(const km_run *run, km_head *head, km_buffer *url) {
    url->is_sensitive = head->has_key_in_target;
    km_buffer_add_text(url, "http://");
    km_buffer_add(url, head->authority);
    km_buffer_add(url, head->target);
    head->target = km_buffer_slice(url);
    add_field(head, KM_SLICE("Proxy-Authorization"), &run->judge_authorization);
}

static KM_RESULT send_head(km_filter *filter, km_head *head, km_error *err) {
    km_hearing *hearing = hearing_of(filter);
    const km_exchange *exchange = hearing->exchange;
    km_field fields[KM_HEAD_MAX_FIELDS + 3]; /* for those that signing adds, and these two */
    km_head outgoing = *head;
    outgoing.fields.items = fields;
    for (size_t i = 0; i < head->fields.count; i++)
        fields[i] = head->fields.items[i];
    KM_AUTO(km_buffer_drop) km_buffer ticket = {0};
    KM_AUTO(km_buffer_drop) km_buffer url = {0};
    if (hearing->expects_return)
        KM_TRY(km_ticket_issue(&hearing->ticket, exchange->run->worker, &ticket, err));
    add_field(&outgoing, KM_TICKET_FIELD, &ticket);
    if (!exchange->origin.is_tls)
        address_to_proxy(exchange->run, &outgoing, &url);
    km_hearing_await_judge(hearing);
    return km_filter_head(filter->next, &outgoing, err);
}

/* A judge may read a body to its end before it decides, so the wait is counted from the latest piece. */
static KM_RESULT send_body(km_filter *filter, km_slice data, km_error *err) {
    km_hearing *hearing = hearing_of(filter);
    if (!hearing->has_returned && !hearing->exchange->down.has_begun)
        km_hearing_await_judge(hearing);
    if (hearing->expects_return)
        KM_TRY(km_imprint_note(&hearing->imprint, data, err));
    return km_filter_body(filter->next, data, err);
}

static KM_RESULT send_end(km_filter *filter, km_ending *ending, km_error *err) {
    km_imprint_note_end(&hearing_of(filter)->imprint);
    return km_filter_end(filter->next, ending, err);
}

/* With no way back there is only the look of it: an origin's errors have bodies, and CrabTrap's denial has
 * none. */
static bool looks_like_judges_own(const km_head *response) {
    unsigned status = response->status;
    bool announces_body =
        response->has_length ? response->length > 0 : response->has_body && !response->ends_at_close;
    return status == LOGIN_REQUIRED ||
           (!announces_body && (status == FORBIDDEN || status == TOO_MANY_REQUESTS || status == BAD_GATEWAY));
}

static void explain_own_answer(const km_hearing *hearing, unsigned status, km_error *why) {
    const char *host = hearing->exchange->origin.host.text;
    if (hearing->has_returned)
        km_error_set(why, status == FORBIDDEN ? KM_E_JUDGE_DENIED : KM_E_JUDGE_UNAVAILABLE,
                     "the judge passed the request on to %s, but then answered %u by itself", host, status);
    else if (status == FORBIDDEN)
        km_error_set(why, KM_E_JUDGE_DENIED, "the judge denied this request to %s", host);
    else if (status == LOGIN_REQUIRED)
        km_error_set(why, KM_E_JUDGE_UNAVAILABLE,
                     "the judge answered 407, so judge.auth is missing or wrong");
    else
        km_error_set(why, KM_E_JUDGE_UNAVAILABLE, "the judge answered %u%s", status,
                     hearing->expects_return ? ", and the request has not come back to judge.return" : "");
}

static void on_head(void *user, km_head *response) {
    km_exchange *exchange = user;
    km_hearing *hearing = exchange->hearing;
    if (km_head_is_interim(response)) {
        if (response->status == CONTINUE) /* its fields would be the judge's own words */
            km_exchange_upstream_events.on_head(exchange, &(km_head){.status = CONTINUE});
        return;
    }
    if (hearing->expects_return ? response->status != hearing->origins_status
                                : looks_like_judges_own(response)) {
        km_error why;
        explain_own_answer(hearing, response->status, &why);
        exchange->upstream_leg->is_last = true; /* a close may follow unannounced */
        km_hearing_fail(hearing, &why);
        return;
    }
    km_timer_stop(hearing->patience);
    response->closes_connection = false;
    km_exchange_upstream_events.on_head(exchange, response);
}

void km_judge_blame(km_error *err) {
    if (err->code == KM_E_JUDGE_DENIED)
        return;
    if (err->code == KM_E_UPSTREAM_TLS)
        km_error_prefix(err, "the judge's certificates must be issued under judge.ca");
    else
        km_error_prefix(err, "the judge is unavailable");
    err->code = KM_E_JUDGE_UNAVAILABLE;
}

static void on_error(void *user, const km_error *err) {
    km_exchange *exchange = user;
    km_slice cause = km_slice_of(err->reason);
    if (km_slice_starts(cause, THE_ORIGIN))
        cause = km_slice_skip(cause, THE_ORIGIN.len);
    km_error why;
    km_error_set(&why, KM_E_JUDGE_UNAVAILABLE, "the judge%.*s", KM_SLICE_ARGS(cause));
    /* What has come back may have been acted on, and is never sent again. Any other gets a new ticket. */
    exchange->upstream_leg->was_unanswered &= !exchange->hearing->has_returned;
    km_ticket_withdraw(&exchange->hearing->ticket);
    km_timer_stop(exchange->hearing->patience);
    km_exchange_upstream_events.on_error(exchange, &why);
}

static void on_body(void *user, km_slice data) {
    km_exchange_upstream_events.on_body(user, data);
}

static void on_end(void *user, km_ending *ending) {
    km_exchange_upstream_events.on_end(user, ending);
}

static void on_drain(void *user) {
    km_exchange_upstream_events.on_drain(user);
}

void km_hearing_attach(km_hearing *hearing) {
    static const km_filter_ops ops = {send_head, send_body, send_end};
    static const km_leg_events events = {on_head, on_body, on_end, on_drain, on_error};
    km_pipe_add_last_filter(&hearing->exchange->up, &hearing->filter, &ops);
    hearing->exchange->upstream_leg->events = &events;
}
