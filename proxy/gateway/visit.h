/* A client of `--listen` on its way from the door to its token's run, or back with a refusal. */
#pragma once

#include "proxy/connection.h"
#include "proxy/gateway/token.h"
#include "proxy/wire/h1_reader.h"
#include "proxy/wire/stream.h"

typedef struct km_visit {
    km_letter letter;
    km_fleet *fleet;
    km_stream *stream; /* between workers it is in no share */
    km_named_destination destination;
    bool has_destination, is_head_request;
    km_buffer text; /* of its token */
    km_token token;
    bool has_token; /* whose seal is good */
    km_error refusal;
    struct km_visit *prev, *next; /* among those that wait for a run */
} km_visit;

km_visit *km_visit_new(km_fleet *fleet, km_stream *stream, const km_peer *peer);
/* A stream that it still has must be in no share, and is closed. */
void km_visit_free(km_visit *visit);
/* How many may wait in one place, where no run pays for them. */
size_t km_visit_limit(const km_fleet *fleet);

/* Takes from a request's head where it is going, and checks its token's seal. */
KM_RESULT km_visit_read(km_visit *visit, const km_h1_reader *reader, const km_edition *edition,
                        km_error *err);
/* On worker 0: puts its refusal on record, and adds the response to its stream's output. */
void km_visit_answer_refusal(km_visit *visit);
