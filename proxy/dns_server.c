#include "proxy/dns_server.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/lookup.h"

enum { LENGTH_BYTES = 2, IDLE_MS = 30000 };

typedef struct {
    km_server base;
    km_run *run;
    km_stream *stream;
    const km_server_events *events;
    void *owner;
    km_receipt receipt;
    km_lookup_answers answers;
} dns_server;

static void close_server(dns_server *server, km_close_mode mode) {
    km_stream_close(server->stream, mode);
    km_job_cancel(&server->receipt.job);
    km_lookup_answers_drop(&server->answers);
    server->events->on_close(server->owner);
    free(server);
}

static void abort_server(km_server *base, const km_error *why) {
    (void)why;
    close_server(KM_OWNER(base, dns_server, base), KM_CLOSE_RESET);
}

static void on_recorded(km_job *job) {
    dns_server *server = KM_OWNER(job, dns_server, receipt.job);
    km_slice answer = km_lookup_choose(server->run, &server->receipt, &server->answers);
    km_buffer *out = km_stream_output(server->stream);
    km_buffer_add_byte(out, (char)(answer.len >> 8));
    km_buffer_add_byte(out, (char)answer.len);
    km_buffer_add(out, answer);
    km_lookup_answers_drop(&server->answers);
    km_stream_set_deadline(server->stream, IDLE_MS);
    km_stream_set_reading(server->stream, !km_stream_is_full(server->stream));
}

static size_t on_data(void *owner, km_slice data) {
    dns_server *server = owner;
    if (data.len < LENGTH_BYTES)
        return 0;
    size_t len = (size_t)((uint8_t)data.ptr[0] << 8 | (uint8_t)data.ptr[1]);
    if (data.len < LENGTH_BYTES + len)
        return 0;
    if (km_lookup_answer(server->run, (km_slice){data.ptr + LENGTH_BYTES, len}, &server->receipt,
                         &server->answers))
        km_stream_set_reading(server->stream, false);
    else
        close_server(server, KM_CLOSE_RESET);
    return LENGTH_BYTES + len;
}

static void on_drain(void *owner) {
    const dns_server *server = owner;
    km_stream_set_reading(server->stream, true);
}

static void on_eof(void *owner, bool is_confirmed) {
    (void)is_confirmed;
    close_server(owner, KM_CLOSE_CLEAN);
}

static void on_idle(void *owner) {
    close_server(owner, KM_CLOSE_NOW);
}

static void on_error(void *owner, const char *cause) {
    (void)cause;
    close_server(owner, KM_CLOSE_NOW);
}

km_server *km_dns_serve(km_run *run, km_stream *stream, const km_server_events *events, void *owner) {
    static const km_stream_events stream_events = {.on_data = on_data,
                                                   .on_eof = on_eof,
                                                   .on_drain = on_drain,
                                                   .on_deadline = on_idle,
                                                   .on_error = on_error};
    dns_server *server = KM_NEW(dns_server);
    *server = (dns_server){
        .base.abort = abort_server, .run = run, .stream = stream, .events = events, .owner = owner};
    server->receipt.job.run = on_recorded;
    km_stream_own(stream, &stream_events, server);
    km_stream_set_deadline(stream, IDLE_MS);
    return &server->base;
}
