/* A stream's way out: owner, TLS, socket. */
#include <errno.h>

#include "proxy/wire/stream_state.h"

km_buffer *km_stream_output(km_stream *stream) {
    km_stream_defer_settle(stream);
    return &stream->unsealed;
}

bool km_stream_has_unsent(const km_stream *stream) {
    return km_buffer_len(&stream->unsealed) + km_buffer_len(&stream->unsent) > 0;
}

bool km_stream_is_full(km_stream *stream) {
    size_t queued = km_buffer_len(&stream->unsealed) + km_buffer_len(&stream->unsent);
    bool is_full = queued >= km_share_queue_limit(stream->share) || stream->output == KM_OUTPUT_BROKEN;
    stream->owes_drain = stream->owes_drain || is_full;
    return is_full;
}

static void break_output(km_stream *stream, const char *cause) {
    stream->output = KM_OUTPUT_BROKEN;
    /* An origin may answer and close before an upload ends, so its side is read to the end first. */
    if (stream->is_accepted || stream->has_eof)
        km_stream_fail(stream, cause);
}

static void seal(km_stream *stream) {
    km_slice plain = km_buffer_slice(&stream->unsealed);
    if (plain.len == 0 || stream->stage != KM_STREAM_OPEN)
        return;
    if (stream->output == KM_OUTPUT_OPEN && stream->cipher.ssl == NULL) {
        stream->unsent.is_sensitive = stream->unsent.is_sensitive || stream->unsealed.is_sensitive;
        km_buffer_add(&stream->unsent, plain);
    } else if (stream->output == KM_OUTPUT_OPEN && !km_cipher_write(&stream->cipher, plain)) {
        km_stream_fail(stream, km_cipher_failure(&stream->cipher));
        stream->output = KM_OUTPUT_BROKEN;
    }
    km_buffer_drop(&stream->unsealed);
    stream->unsealed.is_sensitive = false;
}

void km_stream_flush(km_stream *stream) {
    seal(stream);
    km_slice bytes = km_buffer_slice(&stream->unsent);
    if (bytes.len > 0 && stream->output != KM_OUTPUT_BROKEN) {
        ssize_t sent = send(stream->fd, bytes.ptr, bytes.len, MSG_NOSIGNAL);
        if (sent >= 0)
            km_buffer_consume(&stream->unsent, (size_t)sent);
        else if (errno != EAGAIN && errno != EINTR)
            break_output(stream, strerror(errno));
    }
    if (km_buffer_len(&stream->unsent) > 0 && stream->output != KM_OUTPUT_BROKEN)
        return;
    km_buffer_drop(&stream->unsent);
    stream->unsent.is_sensitive = false;
    if (stream->output == KM_OUTPUT_ENDING) {
        shutdown(stream->fd, SHUT_WR);
        stream->output = KM_OUTPUT_ENDED;
    }
}

void km_stream_end(km_stream *stream, bool is_confirmed) {
    seal(stream);
    if (stream->output != KM_OUTPUT_OPEN)
        return;
    if (is_confirmed && stream->cipher.ssl != NULL && stream->stage == KM_STREAM_OPEN &&
        stream->failure == NULL)
        km_cipher_send_closing_alert(&stream->cipher);
    stream->output = KM_OUTPUT_ENDING;
    km_stream_defer_settle(stream);
}
