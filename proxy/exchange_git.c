#include "proxy/exchange_git.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "proxy/held_body.h"
#include "proxy/scrub/decoder.h"
#include "rules/git/rule.h"

#define REQUEST_TYPE(service) KM_SLICE("application/x-" service "-request")

typedef struct km_push {
    km_push_list list;
    km_decoder *decoder; /* while a compressed list is read */
    km_leg *stand_in;
    size_t charged;
} km_push;

static size_t count_fields(const km_head *request, km_slice name, km_slice *value) {
    size_t count = 0;
    for (size_t i = 0; i < request->fields.count; i++)
        if (km_field_is(&request->fields.items[i], name)) {
            *value = request->fields.items[i].value;
            count++;
        }
    return count;
}

static km_slice query_of(const km_exchange *exchange) {
    return km_slice_skip(exchange->request->target, exchange->facts.path.len);
}

/* An API may have a path that ends as git's do, such as one for a file of that name. Without a query, a form
 * or JSON, it can be told nothing. */
static bool is_as_git_sends(const km_exchange *exchange, km_slice type) {
    km_slice found = {0};
    return exchange->request->has_body && query_of(exchange).len == 0 && exchange->facts.overrides == 0 &&
           count_fields(exchange->request, KM_SLICE("content-type"), &found) == 1 && km_slice_eq(found, type);
}

static bool is_in_form(const km_exchange *exchange, km_git_endpoint endpoint) {
    if (endpoint == KM_GIT_FETCH)
        return is_as_git_sends(exchange, REQUEST_TYPE(KM_GIT_FETCH_SERVICE));
    if (endpoint == KM_GIT_PUSH)
        return is_as_git_sends(exchange, REQUEST_TYPE(KM_GIT_PUSH_SERVICE));
    const km_head *request = exchange->request;
    return exchange->facts.overrides == 0 &&
           (!request->has_body || (request->has_length && request->length == 0));
}

/* A push that can't be allowed is refused at its listing, where git shows the reason and has packed nothing.
 */
static km_flow check_head(km_exchange *exchange, km_git_endpoint endpoint) {
    const km_task *task = exchange->run->task;
    if (exchange->request->upgrade.len > 0)
        return km_refuse(exchange, KM_E_UPGRADE_NOT_ALLOWED,
                         "a git rule can't read a WebSocket's messages, so this request can't switch to one");
    if (!is_in_form(exchange, endpoint))
        km_git_refuse_odd(task, &exchange->facts, &exchange->verdict);
    else if (endpoint == KM_GIT_LISTING &&
             km_slice_eq(query_of(exchange), KM_SLICE("?service=" KM_GIT_PUSH_SERVICE)))
        km_git_foresee_push(task, &exchange->facts, &exchange->verdict);
    return km_exchange_verdict_flow(exchange);
}

static void decode(km_push *push, km_slice data) {
    char plain[KM_KIB(8)];
    size_t produced = 0;
    km_error ignored;
    while (!push->list.is_over && (data.len > 0 || produced == sizeof plain)) {
        bool is_sound = !km_failed(km_decode(push->decoder, &data, plain, sizeof plain, &produced, &ignored));
        km_push_list_read(&push->list, (km_slice){plain, produced});
        if (!is_sound && !push->list.is_over)
            km_push_list_fail(&push->list, KM_E_BAD_REQUEST, "its compression can't be undone");
    }
}

static void after_reading(km_exchange *exchange) {
    km_push *push = exchange->push;
    if (push->list.is_over) {
        km_decoder_free(push->decoder);
        push->decoder = NULL;
    }
    km_share_charge(&exchange->run->share, &push->charged,
                    sizeof *push + push->list.bytes + push->list.packet.capacity +
                        (push->decoder != NULL ? km_decoder_bytes(push->decoder) : 0));
    if (!push->list.is_over)
        return;
    exchange->run->share.effort += push->list.bytes / KM_BYTES_AN_EFFORT; /* it may have come in far fewer */
    km_body_hold_no_more(push->stand_in);
    if (exchange->verdict.decision != KM_DENY) /* otherwise a refusal is on its way already */
        km_exchange_advance(exchange);
}

static void on_piece(void *user, km_slice data) {
    km_exchange *exchange = user;
    km_push *push = exchange->push;
    if (push->decoder != NULL)
        decode(push, data);
    else
        km_push_list_read(&push->list, data);
    after_reading(exchange);
}

static void on_whole(void *user, km_slice body) {
    (void)body;
    km_exchange *exchange = user;
    km_push_list_end(&exchange->push->list);
    after_reading(exchange);
}

/* A server that ignores the coding finds no packet in gzip's first bytes. Not every coding is so safe. */
static km_flow begin_push(km_exchange *exchange) {
    km_slice name = {0};
    size_t count = count_fields(exchange->request, KM_SLICE("content-encoding"), &name);
    km_coding coding = km_coding_named(name);
    if (count > 1 || (coding != KM_CODING_NONE && coding != KM_CODING_GZIP))
        return km_refuse(exchange, KM_E_BAD_REQUEST,
                         "a push may be compressed only with gzip, and only once");
    km_push *push = exchange->push = KM_NEW(km_push);
    push->decoder = coding == KM_CODING_GZIP ? km_decoder_new(coding) : NULL;
    km_body_hold_start(&exchange->client_leg, exchange->request, &exchange->run->share, on_piece, on_whole);
    push->stand_in = exchange->client_leg;
    exchange->awaits_body = true;
    return KM_FLOW_WAIT;
}

static km_flow check_list(km_exchange *exchange) {
    km_git_decide_push(exchange->run->task, &exchange->facts, &exchange->push->list, &exchange->verdict);
    return km_exchange_verdict_flow(exchange);
}

km_flow km_stage_check_git(km_exchange *exchange) {
    if (exchange->push != NULL) {
        exchange->awaits_body = !exchange->push->list.is_over;
        return exchange->awaits_body ? KM_FLOW_WAIT : check_list(exchange);
    }
    km_git_endpoint endpoint = km_git_classify(exchange->run->task, &exchange->facts);
    if (endpoint == KM_GIT_NO_ENDPOINT)
        return KM_FLOW_NEXT;
    if (check_head(exchange, endpoint) != KM_FLOW_NEXT)
        return KM_FLOW_REFUSE;
    return endpoint == KM_GIT_PUSH ? begin_push(exchange) : KM_FLOW_NEXT;
}

bool km_exchange_git_still_holds(km_exchange *exchange) {
    km_git_endpoint endpoint = km_git_classify(exchange->run->task, &exchange->facts);
    if (endpoint == KM_GIT_NO_ENDPOINT)
        return true;
    if (check_head(exchange, endpoint) != KM_FLOW_NEXT)
        return false;
    if (exchange->push != NULL)
        return !exchange->push->list.is_over || check_list(exchange) == KM_FLOW_NEXT;
    if (endpoint == KM_GIT_PUSH)
        km_verdict_deny(&exchange->verdict, KM_E_REQUEST_NOT_ALLOWED,
                        "the push now falls under a git rule, which hasn't seen its refs");
    return endpoint != KM_GIT_PUSH;
}

void km_push_add_to_record(const km_exchange *exchange) {
    const km_strings *refs = &exchange->push->list.refs;
    if (refs->count > 0)
        km_record_list(exchange->run->chain, "refs", (const char *const *)refs->items, refs->count);
}

/* A report has the status 200, which would mislead a script. Clients such as JGit and go-git get one too. */
static bool is_from_git(const km_head *request) {
    const km_field *agent = km_fields_find(request->fields, KM_SLICE("user-agent"));
    return agent != NULL && (km_slice_contains(agent->value, KM_SLICE("git/")) ||
                             km_slice_contains(agent->value, KM_SLICE("Git/")));
}

/* Once the push has set out, nobody here knows that no ref has moved. */
bool km_push_takes_report(const km_exchange *exchange) {
    return exchange->push->list.wants_report && !km_exchange_has_set_out(exchange) &&
           is_from_git(exchange->request);
}

km_flow km_push_await_end(km_exchange *exchange) {
    return km_body_discard(exchange->push->stand_in, &exchange->receipt.job) ? KM_FLOW_WAIT : KM_FLOW_NEXT;
}

km_slice km_push_write_report(const km_exchange *exchange, km_buffer *body) {
    KM_AUTO(km_buffer_drop) km_buffer message = {0};
    km_buffer_add_text(&message, "keymoat: ");
    km_text_add_printable(&message, km_slice_of(exchange->verdict.reason));
    km_push_write_refusal(&exchange->push->list, km_buffer_slice(&message), body);
    return KM_SLICE("application/x-" KM_GIT_PUSH_SERVICE "-result");
}

void km_push_end(km_exchange *exchange) {
    km_push *push = exchange->push;
    km_push_list_drop(&push->list);
    km_decoder_free(push->decoder);
    km_share_charge(&exchange->run->share, &push->charged, 0);
    free(push);
    exchange->push = NULL;
}
