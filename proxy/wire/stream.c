/* A stream's life: opening, moving, and what it waits for. */
#include <errno.h>
#include <netinet/tcp.h>
#include <utlist.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/wire/stream_state.h"

enum {
    LINGER_MS = 5000,
    /* Probes notice a peer that vanished, and keep a silent stream's place in NAT tables. */
    ORIGIN_PROBE_SECONDS = 60,
    CLIENT_PROBE_SECONDS = 5,
    MAX_OFFERS_A_TURN = 4, /* so that a client with many requests queued keeps nobody else waiting */
};

static void set_option(int fd, int level, int name, int value) {
    setsockopt(fd, level, name, &value, sizeof value);
}

static void probe_when_silent(int fd, int seconds) {
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

static int take_socket_error(const km_stream *stream) {
    int error = 0;
    socklen_t size = sizeof error;
    return getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &error, &size) < 0 ? errno : error;
}

static int wanted_events(const km_stream *stream) {
    if (stream->stage == KM_STREAM_CONNECTING)
        return stream->failure == NULL ? UV_WRITABLE : 0;
    int events = km_buffer_len(&stream->unsent) > 0 ? UV_WRITABLE : 0;
    if (stream->failure != NULL || stream->read_job.queue != NULL)
        return events;
    /* A paused stream reads until it holds something, so that it notices a peer that goes away. */
    bool is_held_up = (stream->is_paused || stream->offer_job.queue != NULL) &&
                      (km_buffer_len(&stream->unread) > 0 || stream->stage == KM_STREAM_STARTING_TLS);
    if (!stream->has_eof && !is_held_up)
        return events | UV_READABLE;
    /* With nothing to read, asking for urgent data keeps a reset in view. */
    bool awaits_reset = events == 0 && stream->output == KM_OUTPUT_OPEN && stream->is_accepted;
    return awaits_reset ? UV_PRIORITIZED : events;
}

static void charge(km_stream *stream) {
    if (km_buffer_len(&stream->unread) == 0)
        km_buffer_drop(&stream->unread);
    size_t tls = stream->stage == KM_STREAM_OPEN ? KM_TLS_RESTING_BYTES
                                                 : KM_TLS_HANDSHAKING_BYTES + stream->handshake_bytes;
    km_share_charge(stream->share, &stream->charged,
                    sizeof *stream + (stream->cipher.ssl != NULL ? tls : 0) + stream->unread.capacity +
                        stream->unsealed.capacity + stream->unsent.capacity);
}

static void linger(km_stream *stream) {
    if (stream->output == KM_OUTPUT_BROKEN || (stream->output == KM_OUTPUT_ENDED && stream->has_eof))
        km_stream_close(stream, KM_CLOSE_NOW);
    else if (stream->output == KM_OUTPUT_ENDED)
        km_stream_set_deadline(stream, LINGER_MS);
}

static void on_settle(km_job *job) {
    km_stream *stream = KM_OWNER(job, km_stream, settle_job);
    km_stream_flush(stream);
    if (stream->is_lingering)
        linger(stream);
    if (stream->owes_drain && stream->stage == KM_STREAM_OPEN && !km_stream_is_full(stream)) {
        stream->owes_drain = false;
        if (stream->events->on_drain != NULL)
            stream->events->on_drain(stream->owner);
    }
    if (stream->stage == KM_STREAM_CLOSED)
        return;
    charge(stream);
    int events = wanted_events(stream);
    if (events == UV_PRIORITIZED && !stream->is_probed) { /* only a probe tells a close from a half-close */
        probe_when_silent(stream->fd, CLIENT_PROBE_SECONDS);
        stream->is_probed = true;
    }
    km_watch_set(stream->watch, events);
}

static void on_offer(km_job *job) {
    km_stream *stream = KM_OWNER(job, km_stream, offer_job);
    km_loop *loop = stream->share->loop;
    if (stream->stage == KM_STREAM_STARTING_TLS && !km_share_gives_turn(stream->share, job)) {
        km_stream_defer_settle(stream);
        return;
    }
    stream->offers_this_turn = stream->offer_turn == loop->turn ? stream->offers_this_turn + 1 : 1;
    stream->offer_turn = loop->turn;
    if (stream->offers_this_turn > MAX_OFFERS_A_TURN)
        km_defer_to_next_turn(loop, job);
    else
        km_stream_offer(stream);
    km_stream_defer_settle(stream);
}

static void finish_connecting(km_stream *stream) {
    int error = take_socket_error(stream);
    if (error != 0) {
        km_stream_fail(stream, strerror(error));
        return;
    }
    stream->stage = KM_STREAM_OPEN;
    stream->events->on_ready(stream->owner);
}

/* Until TLS has started, nothing could take what is read. */
static void on_readable(km_job *job) {
    km_stream *stream = KM_OWNER(job, km_stream, read_job);
    if (stream->stage != KM_STREAM_STARTING_TLS && stream->failure == NULL &&
        km_share_gives_turn(stream->share, job))
        km_stream_receive(stream);
    km_stream_defer_settle(stream);
}

static void on_socket_ready(void *owner, int events) {
    km_stream *stream = owner;
    if (stream->stage == KM_STREAM_CONNECTING)
        finish_connecting(stream);
    else if (events & UV_READABLE)
        on_readable(&stream->read_job);
    else if (events & UV_PRIORITIZED)
        km_stream_fail(stream, strerror(ECONNRESET));
    km_stream_defer_settle(stream);
}

bool km_stream_join(km_stream *stream, km_share *share) {
    stream->watch = km_watch_new(share->loop, stream->fd, on_socket_ready, stream);
    if (stream->watch == NULL) {
        km_stream_discard(stream);
        return false;
    }
    stream->share = share;
    DL_APPEND(share->streams, stream);
    share->sockets++;
    share->client_sockets += stream->is_accepted;
    km_share_count_sockets(share);
    km_stream_defer_settle(stream);
    return true;
}

void km_stream_leave(km_stream *stream) {
    km_share *share = stream->share;
    km_watch_free(stream->watch);
    km_timer_free(stream->timer);
    stream->timer = NULL;
    DL_DELETE(share->streams, stream);
    share->sockets--;
    share->client_sockets -= stream->is_accepted;
    km_share_count_sockets(share);
    km_share_charge(share, &stream->charged, 0);
    km_share_withdraw(share, &stream->read_job);
    km_share_withdraw(share, &stream->offer_job);
    km_job_cancel(&stream->settle_job);
    stream->is_paused = true; /* so that its next owner is offered what waits */
}

static km_stream *stream_new(km_share *share, int fd, bool is_accepted) {
    km_stream *stream = KM_NEW(km_stream);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    stream->fd = fd;
    stream->is_accepted = is_accepted;
    stream->stage = is_accepted ? KM_STREAM_OPEN : KM_STREAM_CONNECTING;
    stream->read_job.run = on_readable;
    stream->offer_job.run = on_offer;
    stream->settle_job.run = on_settle;
    return km_stream_join(stream, share) ? stream : NULL;
}

km_stream *km_stream_accept(km_share *share, int fd) {
    return stream_new(share, fd, true);
}

km_stream *km_stream_connect(km_share *share, const km_address *address, uint16_t port) {
    if (share->sockets >= km_share_socket_limit(share)) {
        errno = EMFILE;
        return NULL;
    }
    km_sockaddr target;
    socklen_t size = km_sockaddr_from(address, port, &target);
    KM_AUTO(km_fd_drop) int fd = socket(target.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || (connect(fd, &target.any, size) < 0 && errno != EINPROGRESS))
        return NULL;
    probe_when_silent(fd, ORIGIN_PROBE_SECONDS);
    return stream_new(share, km_fd_take(&fd), false);
}

void km_stream_own(km_stream *stream, const km_stream_events *events, void *owner) {
    stream->events = events;
    stream->owner = owner;
    stream->is_failure_told = false;
    km_stream_set_deadline(stream, 0);
    km_stream_set_reading(stream, true);
}

static void on_timer(void *owner) {
    km_stream *stream = owner;
    stream->events->on_deadline(stream->owner);
}

void km_stream_set_deadline(km_stream *stream, uint64_t after_ms) {
    if (stream->timer == NULL && after_ms > 0)
        stream->timer = km_timer_new(stream->share->loop, on_timer, stream);
    if (after_ms > 0)
        km_timer_start(stream->timer, after_ms);
    else if (stream->timer != NULL)
        km_timer_stop(stream->timer);
}

void km_stream_probe(km_stream *stream) {
    probe_when_silent(stream->fd, ORIGIN_PROBE_SECONDS);
    stream->is_probed = true;
}

km_share *km_stream_share(const km_stream *stream) {
    return stream->share;
}

SSL *km_stream_tls(const km_stream *stream) {
    return stream->cipher.ssl;
}

bool km_stream_has_hung_up(const km_stream *stream) {
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    return stream->has_eof || getsockopt(stream->fd, IPPROTO_TCP, TCP_INFO, &info, &size) < 0 ||
           info.tcpi_state != TCP_ESTABLISHED;
}

bool km_stream_is_open(const km_stream *stream) {
    return !stream->has_eof && stream->failure == NULL && stream->output == KM_OUTPUT_OPEN;
}
