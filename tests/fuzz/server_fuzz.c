/* The HTTP/1 and HTTP/2 servers, between a scripted client (stage.h) and scripted users (leg_user.h).
 * One more step: a aborts the server. */
#include <nghttp2/nghttp2.h>

#include "proxy/wire/h1_server.h"
#include "proxy/wire/h2_server.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/leg_user.h"
#include "tests/fuzz/stage.h"

static km_server *server; /* NULL once closed */

static void on_request(void *owner, km_leg *client, km_head *request, const km_error *fault) {
    REQUIRE(owner == &server && server != NULL);
    users_take_request(client, request, fault != NULL);
}

static void on_fault(void *owner, const km_error *fault) {
    REQUIRE(owner == &server && server != NULL && !users_are_calling() && fault->code != KM_E_NONE);
}

static void on_close(void *owner) {
    REQUIRE(owner == &server && server != NULL && !users_are_calling() && users_count() == 0);
    server = NULL;
}

static void on_step(km_slice step) {
    if (!km_slice_starts(step, KM_SLICE("a"))) {
        users_play(step);
    } else if (server != NULL) {
        server->abort(server, &(km_error){KM_E_SYSTEM, "the run has ended"});
        REQUIRE(server == NULL);
    }
}

static void check(km_slice input) {
    static const km_server_events events = {
        .on_request = on_request, .on_fault = on_fault, .on_close = on_close};
    stage on;
    km_stream *stream = stage_open(&on, &input, false);
    server = (on.is_http2 ? km_h2_serve : km_h1_serve)(stream, &events, &server);
    if (on.is_http2)
        stage_play(&on, KM_SLICE("W" NGHTTP2_CLIENT_MAGIC), on_step);
    stage_play(&on, input, on_step);
    /* Releasing one request lets HTTP/1 read the next. */
    for (size_t round = 0; server != NULL; round++) {
        REQUIRE(round <= input.len);
        users_read_on();
        stage_hang_up(&on);
        users_finish();
    }
    users_finish();
    stage_close(&on);
}

FUZZ(check)
