/* HTTP/1 and HTTP/2 links, between scripted users (leg_user.h) and a scripted origin (stage.h).
 * The input's second byte is the first request's kind. Two more steps: o KIND sends another, c closes the
 * link. */
#include "proxy/wire/h1_client.h"
#include "proxy/wire/h2_client.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/leg_user.h"
#include "tests/fuzz/stage.h"

static stage on;
static km_link *upstream; /* NULL once gone */

static bool is_at_rest(km_link_state state) {
    return state == KM_LINK_IDLE || state == KM_LINK_DOUBTFUL;
}

static void on_state(km_link *link, km_link_state state) {
    REQUIRE(link == upstream);
    REQUIRE(!is_at_rest(state) || users_count() == 0);
    REQUIRE(state != KM_LINK_OPEN || users_count() < link->capacity);
    link->state = state;
    if (state == KM_LINK_GONE)
        upstream = NULL;
}

static void send_request(km_slice *step) {
    uint8_t kind = stage_take_argument(step);
    users_send_request(upstream->open_leg(upstream),
                       on.is_http2 ? kind % 8 : kind); /* HTTP/2 has no Upgrade */
}

static void on_step(km_slice step) {
    km_link_state state = upstream != NULL ? upstream->state : KM_LINK_GONE;
    km_slice arguments = step;
    uint8_t letter = fuzz_take_byte(&arguments);
    if (letter == 'o' && (state == KM_LINK_IDLE || state == KM_LINK_OPEN)) {
        send_request(&arguments);
    } else if (letter == 'c' && is_at_rest(state)) {
        upstream->close(upstream);
        REQUIRE(upstream == NULL);
    } else {
        users_play(step);
    }
}

static void check(km_slice input) {
    km_stream *stream = stage_open(&on, &input, true);
    upstream = (on.is_http2 ? km_h2_link_new : km_h1_link_new)(stream);
    upstream->on_state = on_state;
    send_request(&input);
    stage_play(&on, input, on_step);
    users_read_on();
    stage_hang_up(&on);
    users_finish();
    stage_close(&on);
    REQUIRE(upstream == NULL);
}

FUZZ(check)
