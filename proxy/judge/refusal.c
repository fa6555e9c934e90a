/* Records and answers what `judge.return` turns away. */
#include "base/text.h"
#include "proxy/house.h"
#include "proxy/judge/visitor.h"
#include "proxy/record.h"
#include "proxy/wire/h1_writer.h"

#define KIND "return"

/* Slow enough that strangers can't spend a lone run's log cap. */
enum { RECORD_EVERY_MS = 10000, RECORD_BURST_MS = 50 * RECORD_EVERY_MS };

static km_run *begin_lone_record(km_return_door *door, const km_verdict *verdict) {
    km_run *run = door->resident.worker->runs;
    uint64_t now_ms = km_loop_now_ms(door->share.loop);
    if (run == NULL || !run->has_started || km_run_is_stopped(run) ||
        door->debt_ms >= now_ms + RECORD_BURST_MS) {
        door->skipped++;
        return NULL;
    }
    door->debt_ms = KM_MAX(door->debt_ms, now_ms) + RECORD_EVERY_MS;
    km_run_record_decision(run, KIND, verdict);
    if (door->skipped > 0)
        km_record_number(run->chain, "skipped", door->skipped);
    door->skipped = 0;
    return run;
}

void km_visitor_record_refusal(km_visitor *visitor, const km_error *why) {
    if (visitor->is_refused)
        return;
    visitor->is_refused = true;
    km_verdict verdict;
    km_verdict_deny(&verdict, why->code, "%s", why->reason);
    const km_fleet *fleet = visitor->door->resident.worker->fleet;
    km_run *run = fleet->is_shared ? km_house_begin_refusal(fleet, KIND, &verdict)
                                   : begin_lone_record(visitor->door, &verdict);
    if (run == NULL)
        return;
    km_host host;
    uint16_t port = 0;
    if (!km_authority_parse(visitor->reader.head.authority, &host, &port))
        host = visitor->arrival.server_name;
    if (host.len > 0)
        km_record_text(run->chain, "host", km_host_slice(&host));
    km_record_word(run->chain, "from", km_address_format(&visitor->address).text);
    km_run_commit(run, NULL);
}

static size_t on_unwanted_data(void *owner, km_slice data) {
    (void)owner;
    return data.len;
}

static void on_deadline(void *owner) {
    km_visitor_dismiss(owner);
}

static void on_gone(void *owner, const char *cause) {
    (void)cause;
    km_visitor_dismiss(owner);
}

static void write_refusal(km_visitor *visitor, const km_error *why) {
    KM_AUTO(km_buffer_drop) km_buffer body = {0};
    km_buffer_add_text(&body, "keymoat: ");
    km_text_add_printable(&body, km_slice_of(why->reason));
    km_buffer_add_text(&body, ".\n");
    km_field fields[] = {{.name = KM_SLICE("content-type"), .value = KM_SLICE("text/plain; charset=utf-8")},
                         {.name = KM_SLICE("x-keymoat-code"), .value = km_slice_of(km_code_name(why->code))}};
    km_head head = {.status = km_code_http_status(why->code),
                    .fields = {fields, KM_COUNT(fields)},
                    .has_length = true,
                    .length = km_buffer_len(&body)};
    km_buffer *out = km_stream_output(visitor->stream);
    km_h1_write_head(out, &head, KM_FRAMED_BY_LENGTH, "close");
    if (!km_slice_eq(visitor->reader.head.method, KM_SLICE("HEAD")))
        km_buffer_add(out, km_buffer_slice(&body));
}

/* It stays a visitor until it hangs up, and so counts towards their limit. */
void km_visitor_refuse(km_visitor *visitor, const km_error *why) {
    static const km_stream_events leaving = {
        .on_data = on_unwanted_data, .on_deadline = on_deadline, .on_error = on_gone};
    km_visitor_record_refusal(visitor, why);
    write_refusal(visitor, why);
    km_stream_end(visitor->stream, true);
    km_visitor_listen(visitor, &leaving);
}
