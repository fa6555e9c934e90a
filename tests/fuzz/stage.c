#include "tests/fuzz/stage.h"

#include <nghttp2/nghttp2.h>

#include "base/file.h"
#include "proxy/wire/stream_state.h"
#include "tests/fuzz/fuzz.h"

/* Enough to read, 4 KiB at a time, all that the peer's socket can hold. */
enum { SETTLING_TURNS = 128 };

static km_loop loop;

uint8_t stage_take_argument(km_slice *step) {
    return fuzz_take_byte(step) & 0xf;
}

/* What the socket has no room for is lost, as if the peer had never meant to send it. */
static void write_bytes(const stage *on, km_slice bytes) {
    send(on->peer, bytes.ptr, bytes.len, MSG_NOSIGNAL);
}

static void write_frame(const stage *on, uint8_t type, uint8_t flags, uint8_t id, km_slice payload) {
    const uint8_t header[] = {0, (uint8_t)(payload.len >> 8), (uint8_t)payload.len, type, flags, 0, 0, 0, id};
    write_bytes(on, (km_slice){(const char *)header, sizeof header});
    write_bytes(on, payload);
}

static void add_hpack_string(km_buffer *out, km_slice text) {
    text = km_slice_take(text, 126); /* the most whose length takes one byte */
    km_buffer_add_byte(out, (char)text.len);
    km_buffer_add(out, text);
}

static void write_headers(const stage *on, km_slice step) {
    uint8_t flags = stage_take_argument(&step);
    uint8_t id = stage_take_argument(&step);
    KM_AUTO(km_buffer_drop) km_buffer block = {0};
    while (step.len > 0) {
        km_slice line = km_slice_cut(&step, '\n');
        km_buffer_add_byte(&block, 0x40); /* a literal, which joins the table */
        add_hpack_string(&block, km_slice_cut(&line, ' '));
        add_hpack_string(&block, line);
    }
    write_frame(on, NGHTTP2_HEADERS, flags, id, km_buffer_slice(&block));
}

static void write_any_frame(const stage *on, km_slice step) {
    uint8_t type = stage_take_argument(&step);
    uint8_t flags = stage_take_argument(&step);
    uint8_t id = stage_take_argument(&step);
    write_frame(on, type, flags, id, step);
}

static void write_filler(const stage *on, uint8_t id) {
    static char filler[KM_KIB(16)];
    memset(filler, 'a', sizeof filler);
    if (on->is_http2)
        write_frame(on, NGHTTP2_DATA, 0, id, (km_slice){filler, sizeof filler});
    else
        write_bytes(on, (km_slice){filler, sizeof filler});
}

static void expire(uv_handle_t *handle, void *unused) {
    (void)unused;
    uv_timer_t *timer = (uv_timer_t *)handle;
    if (handle->type == UV_TIMER && uv_is_active(handle))
        uv_timer_start(timer, timer->timer_cb, 0, 0);
}

/* False if the step is not the peer's. */
static bool play_peer(stage *on, km_slice step) {
    switch (fuzz_take_byte(&step)) {
    case 'W':
        write_bytes(on, step);
        return true;
    case 'F':
        write_any_frame(on, step);
        return true;
    case 'H':
        write_headers(on, step);
        return true;
    case 'B':
        write_filler(on, stage_take_argument(&step));
        return true;
    case 'R':
        recv(on->peer, loop.received, sizeof loop.received, 0);
        return true;
    case 'E':
        shutdown(on->peer, SHUT_WR);
        return true;
    case 'C':
        km_fd_drop(&on->peer);
        return true;
    case 'M':
        km_share_charge(&on->share, &on->held_bytes,
                        on->share.max_bytes / 8 * (stage_take_argument(&step) % 9));
        return true;
    case 'T':
        uv_walk(&loop.uv, expire, NULL);
        return true;
    default:
        return false;
    }
}

km_stream *stage_open(stage *out, km_slice *input, bool is_upstream) {
    km_error err;
    int ends[2];
    REQUIRE(!km_failed(km_loop_open(&loop, &err)));
    uv_ref((uv_handle_t *)&loop.before_poll); /* so that jobs run even when no socket is watched */
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    REQUIRE(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)) == 0);
    REQUIRE(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){128 * 1024}, sizeof(int)) == 0);
    *out = (stage){.share = {.loop = &loop, .max_sockets = 1, .max_bytes = KM_MIB(1)},
                   .is_http2 = fuzz_take_byte(input) % 2 == 1,
                   .peer = ends[1]};
    km_stream *stream = km_stream_accept(&out->share, ends[0]);
    REQUIRE(stream != NULL);
    if (is_upstream) { /* as if km_stream_connect had made it */
        stream->is_accepted = false;
        out->share.client_sockets--;
    }
    return stream;
}

void stage_play(stage *on, km_slice script, void (*on_step)(km_slice step)) {
    while (script.len > 0) {
        for (km_slice steps = km_slice_cut(&script, '|'); steps.len > 0;) {
            km_slice step = km_slice_cut(&steps, '~');
            if (!play_peer(on, step))
                on_step(step);
        }
        uv_run(&loop.uv, UV_RUN_NOWAIT);
    }
}

void stage_hang_up(stage *on) {
    km_fd_drop(&on->peer);
    km_share_charge(&on->share, &on->held_bytes, 0);
    size_t turns = 0;
    do
        uv_run(&loop.uv, UV_RUN_NOWAIT);
    while (on->share.sockets > 0 && ++turns < SETTLING_TURNS);
}

void stage_close(stage *on) {
    stage_hang_up(on);
    REQUIRE(on->share.streams == NULL && on->share.sockets == 0 && on->share.client_sockets == 0);
    REQUIRE(on->share.bytes == 0 && on->share.waiting.first == NULL);
    REQUIRE(km_loop_close(&loop));
}
