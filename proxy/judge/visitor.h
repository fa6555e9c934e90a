/* A connection to `judge.return` whose ticket has not been accepted. Anyone may have made it. */
#pragma once

#include "proxy/judge/arrival.h"
#include "proxy/wire/h1_reader.h"
#include "proxy/wire/tls.h"
#include "proxy/worker.h"

/* What the visitors share, on worker 0. No run pays for them. */
typedef struct km_return_door {
    km_resident resident;
    km_share share;
    SSL_CTX *tls;
    km_ca *ca;
    struct km_visitor *visitors; /* oldest first */
    uint64_t debt_ms, skipped;   /* of a lone run's records */
} km_return_door;

typedef struct km_visitor {
    km_return_door *door; /* NULL while it is with the ticket's worker */
    struct km_visitor *prev, *next;
    km_stream *stream;
    km_address address;
    uint64_t deadline_ms;

    km_tls_greeter greeter;
    km_h1_reader reader;
    size_t bytes_read; /* they stay in the stream, for the server that will read them again */
    km_arrival arrival;

    km_job job;
    km_letter letter;
    km_error refusal;
    bool is_refused;
} km_visitor;

/* door.c */
/* The lasting CA that is in force, or NULL. */
km_ca *km_return_door_ca(km_return_door *door);
void km_visitor_dismiss(km_visitor *visitor);
/* Sends it to the worker that issued its ticket, from a job. */
void km_visitor_send_on(km_visitor *visitor);
/* Its events replace those before, under the same deadline. */
void km_visitor_listen(km_visitor *visitor, const km_stream_events *events);

/* greeting.c */
void km_visitor_greet(km_visitor *visitor);

/* refusal.c */
void km_visitor_record_refusal(km_visitor *visitor, const km_error *why);
/* Records, answers, and dismisses it once it has heard. */
void km_visitor_refuse(km_visitor *visitor, const km_error *why);
