#include "proxy/gateway/visit.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/exchange.h"
#include "proxy/house.h"
#include "proxy/record.h"
#include "proxy/wire/h1_writer.h"

enum { MAX_WAITING = 1024, HTTP_PORT = 80, HTTPS_PORT = 443, NEEDS_TOKEN = 407 };

km_visit *km_visit_new(km_fleet *fleet, km_stream *stream, const km_peer *peer) {
    km_visit *visit = KM_NEW(km_visit);
    *visit = (km_visit){.fleet = fleet, .stream = stream, .destination.peer = *peer};
    atomic_fetch_add(&fleet->arrivals, 1);
    return visit;
}

void km_visit_free(km_visit *visit) {
    atomic_fetch_sub(&visit->fleet->arrivals, 1);
    if (visit->stream != NULL)
        km_stream_discard(visit->stream);
    km_buffer_drop(&visit->text);
    km_token_drop(&visit->token);
    free(visit);
}

size_t km_visit_limit(const km_fleet *fleet) {
    return KM_MIN(MAX_WAITING, fleet->sockets_per_door);
}

static KM_RESULT read_destination(const km_h1_reader *reader, km_named_destination *out, km_error *err) {
    const km_head *head = &reader->head;
    if (km_slice_eq(head->method, KM_SLICE("CONNECT"))) {
        out->is_tunnel = true;
        if (head->has_body || !km_authority_parse(head->target, &out->host, &out->port) || out->port == 0)
            return km_fail(err, KM_E_BAD_REQUEST, "CONNECT takes HOST:PORT, and no body");
        return KM_OK;
    }
    if (reader->scheme == KM_SCHEME_NONE || !km_authority_parse(head->authority, &out->host, &out->port))
        return km_fail(err, KM_E_BAD_REQUEST,
                       "this is a proxy: send CONNECT, or a request for a whole http or https URL");
    out->is_tls = reader->scheme == KM_SCHEME_HTTPS;
    if (out->port == 0)
        out->port = out->is_tls ? HTTPS_PORT : HTTP_PORT;
    return KM_OK;
}

KM_RESULT km_visit_read(km_visit *visit, const km_h1_reader *reader, const km_edition *edition,
                        km_error *err) {
    km_error fault = {0};
    visit->is_head_request = km_slice_eq(reader->head.method, KM_SLICE("HEAD"));
    visit->has_destination = !km_failed(read_destination(reader, &visit->destination, &fault));
    KM_TRY(km_token_find(reader->proxy_authorization, &visit->text, err));
    KM_TRY(km_token_open(edition->token_keys, km_buffer_slice(&visit->text), &visit->token, err));
    visit->has_token = true;
    return visit->has_destination ? KM_OK : km_fail(err, fault.code, "%s", fault.reason);
}

/* With no path: nothing here could mask a key in it. */
static void record_refusal(const km_visit *visit, const km_verdict *verdict) {
    km_run *house = km_house_begin_refusal(visit->fleet, "connect", verdict);
    if (house == NULL)
        return;
    km_record_word(house->chain, "peer", visit->destination.peer.text);
    if (visit->has_destination)
        km_run_record_target(house, &visit->destination.host, visit->destination.port);
    if (visit->has_token) {
        km_record_word(house->chain, "token", km_token_id_of(&visit->token).text);
        km_record_text(house->chain, "for_task", km_slice_of(visit->token.task));
    }
    km_run_commit(house, NULL);
}

/* The connection closes, and says so in both ways that clients know. One that waited to be asked for its
 * credentials then comes again, and no unread body can be taken for a request. */
void km_visit_answer_refusal(km_visit *visit) {
    km_verdict verdict;
    km_verdict_deny(&verdict, visit->refusal.code, "%s", visit->refusal.reason);
    record_refusal(visit, &verdict);

    KM_AUTO(km_buffer_drop) km_buffer body = {0};
    km_refusal_write_body(&verdict, false, &body);
    km_field fields[] = {
        {.name = KM_SLICE("content-type"), .value = KM_SLICE("application/json")},
        {.name = KM_SLICE("cache-control"), .value = KM_SLICE("no-store")},
        {.name = KM_SLICE("x-keymoat-code"), .value = km_slice_of(km_code_name(verdict.code))},
        {.name = KM_SLICE("Proxy-Connection"), .value = KM_SLICE("close")},
        {.name = KM_SLICE("Proxy-Authenticate"), .value = KM_SLICE("Basic realm=\"keymoat\"")},
    };
    unsigned status = km_code_http_status(verdict.code);
    km_head head = {.status = status,
                    .fields = {fields, KM_COUNT(fields) - (status != NEEDS_TOKEN)},
                    .has_body = !visit->is_head_request,
                    .has_length = true,
                    .length = km_buffer_len(&body)};
    km_buffer *out = km_stream_output(visit->stream);
    km_h1_write_head(out, &head, KM_FRAMED_BY_LENGTH, "close");
    if (head.has_body)
        km_h1_write_body(out, KM_FRAMED_BY_LENGTH, km_buffer_slice(&body));
}
