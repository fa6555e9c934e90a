/* A stream's way in: socket, TLS, owner. */
#include <errno.h>

#include "proxy/wire/stream_state.h"

/* TLS answers some messages by itself, which no back-pressure would stop. */
#define MAX_PROVOKED_BYTES KM_KIB(4)
#define USUAL_PIECE_BYTES KM_KIB(64)

enum { LARGE_READS_A_TURN = 16 };

void km_stream_fail(km_stream *stream, const char *cause) {
    if (stream->failure == NULL)
        stream->failure = cause;
    km_stream_defer_offer(stream);
}

static bool owner_listens(const km_stream *stream) {
    return stream->stage == KM_STREAM_OPEN && !stream->is_paused;
}

/* Returns how much was taken. A new owner gets a look even if the old one took nothing. */
static size_t offer_data(km_stream *stream, km_slice data) {
    size_t taken = 0;
    while (taken < data.len && owner_listens(stream)) {
        const km_stream_events *events = stream->events;
        size_t step = events->on_data(stream->owner, km_slice_skip(data, taken));
        if (step == 0 && events == stream->events)
            break;
        taken += step;
    }
    return taken;
}

static void offer_ending(km_stream *stream) {
    if (stream->stage == KM_STREAM_CLOSED || stream->stage == KM_STREAM_STARTING_TLS ||
        stream->is_failure_told)
        return;
    if (stream->has_eof && !stream->is_paused && !stream->is_eof_told && stream->failure == NULL) {
        stream->is_eof_told = true;
        if (stream->stage == KM_STREAM_OPEN && stream->events->on_eof != NULL)
            stream->events->on_eof(stream->owner, stream->is_eof_confirmed);
        else
            stream->failure = "the connection was closed";
    }
    /* An origin's last words matter. A client's don't, once it can't be answered. */
    bool holds_data = stream->is_paused && km_buffer_len(&stream->unread) > 0 && !stream->is_accepted;
    if (stream->failure != NULL && !holds_data && stream->stage != KM_STREAM_CLOSED) {
        stream->is_failure_told = true;
        stream->events->on_error(stream->owner, stream->failure);
    }
}

/* What an origin sends may hold a key, so no copy of it is left behind. */
static void wipe_if_origins(const km_stream *stream, char *bytes, size_t len) {
    if (!stream->is_accepted)
        explicit_bzero(bytes, len);
}

static void take_plain(km_stream *stream, km_slice data) {
    stream->unread.is_sensitive = !stream->is_accepted;
    if (km_buffer_len(&stream->unread) == 0) {
        km_buffer_add(&stream->unread, km_slice_skip(data, offer_data(stream, data)));
        return;
    }
    km_buffer_add(&stream->unread, data);
    km_buffer_consume(&stream->unread, offer_data(stream, km_buffer_slice(&stream->unread)));
}

static void continue_handshake(km_stream *stream) {
    size_t offered = stream->cipher.incoming.len;
    km_cipher_state state = km_cipher_handshake(&stream->cipher);
    stream->share->effort += KM_EFFORT_OF_HANDSHAKE;
    stream->handshake_bytes += offered - stream->cipher.incoming.len;
    if (stream->is_accepted && stream->handshake_bytes > KM_CLIENT_HANDSHAKE_MAX_BYTES) {
        km_stream_fail(stream, "it is over the limit of 32 KiB");
        return;
    }
    if (state == KM_CIPHER_FAILED)
        km_stream_fail(stream, km_cipher_failure(&stream->cipher));
    if (state != KM_CIPHER_DONE)
        return;
    stream->stage = KM_STREAM_OPEN;
    stream->events->on_ready(stream->owner);
}

static void take_encrypted(km_stream *stream, km_slice data) {
    stream->cipher.incoming = data;
    if (stream->stage == KM_STREAM_HANDSHAKING)
        continue_handshake(stream);
    if (stream->stage != KM_STREAM_OPEN)
        return;
    km_loop *loop = stream->share->loop;
    size_t len = 0;
    size_t unsent_before = km_buffer_len(&stream->unsent);
    km_cipher_state state = km_cipher_read(&stream->cipher, loop->decrypted, sizeof loop->decrypted, &len);
    if (state == KM_CIPHER_FAILED)
        km_stream_fail(stream, km_cipher_failure(&stream->cipher));
    stream->provoked_bytes += km_buffer_len(&stream->unsent) - unsent_before;
    if (stream->provoked_bytes > MAX_PROVOKED_BYTES)
        km_stream_fail(stream, "it keeps asking to renegotiate TLS");
    if (state == KM_CIPHER_DONE)
        stream->has_eof = stream->is_eof_confirmed = true;
    take_plain(stream, (km_slice){loop->decrypted, len});
    wipe_if_origins(stream, loop->decrypted, len);
}

static void take_eof(km_stream *stream) {
    /* A failed send has already collected the reset that this read would have reported. */
    if (stream->output == KM_OUTPUT_BROKEN)
        km_stream_fail(stream, strerror(ECONNRESET));
    stream->has_eof = true;
    stream->is_eof_confirmed = stream->cipher.ssl == NULL;
}

/* Large pieces make a download cheaper. They are for a few origins at a time, since what a turn reads counts
 * against the budget only at its end, and never for a client, who could fit thousands of requests in one. */
static size_t piece_size(const km_stream *stream) {
    const km_share *share = stream->share;
    if (km_share_is_tight(share))
        return KM_KIB(4);
    bool may_be_large = !stream->is_accepted && !stream->is_paused && km_share_is_ample(share) &&
                        share->loop->large_reads < LARGE_READS_A_TURN;
    return may_be_large ? sizeof share->loop->received : USUAL_PIECE_BYTES;
}

void km_stream_receive(km_stream *stream) {
    km_loop *loop = stream->share->loop;
    ssize_t got = recv(stream->fd, loop->received, piece_size(stream), 0);
    loop->large_reads += got > (ssize_t)USUAL_PIECE_BYTES;
    stream->share->effort += 1 + (size_t)KM_MAX(got, 0) / KM_BYTES_AN_EFFORT;
    if (got < 0 && errno != EAGAIN && errno != EINTR)
        km_stream_fail(stream, strerror(errno));
    else if (got == 0)
        take_eof(stream);
    else if (got > 0 && stream->cipher.ssl != NULL && !stream->is_lingering)
        take_encrypted(stream, (km_slice){loop->received, (size_t)got});
    else if (got > 0)
        take_plain(stream, (km_slice){loop->received, (size_t)got});
    if (got > 0 && stream->cipher.ssl == NULL)
        wipe_if_origins(stream, loop->received, (size_t)got);
    offer_ending(stream);
}

void km_stream_offer(km_stream *stream) {
    if (stream->stage == KM_STREAM_STARTING_TLS) {
        KM_AUTO(km_buffer_drop) km_buffer early = stream->unread;
        stream->unread = (km_buffer){0};
        stream->stage = KM_STREAM_HANDSHAKING;
        take_encrypted(stream, km_buffer_slice(&early));
    } else {
        km_buffer_consume(&stream->unread, offer_data(stream, km_buffer_slice(&stream->unread)));
    }
    offer_ending(stream);
}

void km_stream_set_reading(km_stream *stream, bool is_reading) {
    bool resumes = is_reading && stream->is_paused;
    stream->is_paused = !is_reading;
    if (resumes && (km_buffer_len(&stream->unread) > 0 || stream->has_eof || stream->failure != NULL))
        km_stream_defer_offer(stream);
}

void km_stream_start_tls(km_stream *stream, SSL *ssl) {
    km_stream_flush(stream);
    km_cipher_open(&stream->cipher, ssl, &stream->unsent);
    stream->stage = KM_STREAM_STARTING_TLS;
    km_stream_defer_offer(stream);
}
