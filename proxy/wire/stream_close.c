/* A stream's end: at once, with a reset, or after its last bytes. */
#include <stdlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/wire/stream_state.h"

static size_t on_lingering_data(void *owner, km_slice data) {
    (void)owner;
    return data.len;
}

static void on_lingering_eof(void *owner, bool is_confirmed) {
    (void)owner, (void)is_confirmed; /* the next settling closes the stream, once all is sent */
}

static void on_lingering_deadline(void *owner) {
    km_stream_close(owner, KM_CLOSE_NOW);
}

static void on_lingering_error(void *owner, const char *cause) {
    (void)cause;
    km_stream_close(owner, KM_CLOSE_NOW);
}

static const km_stream_events lingering = {.on_data = on_lingering_data,
                                           .on_eof = on_lingering_eof,
                                           .on_deadline = on_lingering_deadline,
                                           .on_error = on_lingering_error};

void km_stream_discard(km_stream *stream) {
    km_fd_drop(&stream->fd);
    km_cipher_close(&stream->cipher);
    km_buffer_drop(&stream->unread);
    km_buffer_drop(&stream->unsealed);
    km_buffer_drop(&stream->unsent);
    free(stream);
}

static void destroy(km_job *job) {
    km_stream_discard(KM_OWNER(job, km_stream, settle_job));
}

static void close_socket(km_stream *stream) {
    stream->stage = KM_STREAM_CLOSED;
    km_stream_leave(stream);
    km_fd_drop(&stream->fd);
    km_defer_destroy(stream->share->loop, &stream->settle_job, destroy);
}

static void reset_on_close(const km_stream *stream) {
    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
}

static void cut_off(km_stream *stream) {
    km_share *share = stream->share;
    reset_on_close(stream);
    if (stream->is_accepted) {
        share->silent = km_resize(share->silent, share->silent_count + 1, sizeof *share->silent);
        share->silent[share->silent_count++] = km_fd_take(&stream->fd);
    }
    close_socket(stream);
}

void km_stream_close_silent(km_share *share) {
    while (share->silent_count > 0)
        km_fd_drop(&share->silent[--share->silent_count]);
    free(share->silent);
    share->silent = NULL;
}

void km_stream_close(km_stream *stream, km_close_mode mode) {
    if (stream->share->is_cut_off) {
        cut_off(stream);
        return;
    }
    bool is_graceful = mode == KM_CLOSE_CLEAN || mode == KM_CLOSE_CUT;
    if (is_graceful && stream->stage == KM_STREAM_OPEN && stream->failure == NULL) {
        km_stream_end(stream, mode == KM_CLOSE_CLEAN);
        stream->is_lingering = true;
        km_stream_own(stream, &lingering, stream);
        km_stream_defer_settle(stream);
        return;
    }
    if (mode != KM_CLOSE_NOW)
        km_stream_flush(stream);
    if (mode == KM_CLOSE_RESET)
        reset_on_close(stream);
    close_socket(stream);
}

void km_stream_close_all(km_share *share) {
    while (share->streams != NULL)
        km_stream_close(share->streams, KM_CLOSE_NOW);
}

void km_stream_close_lingerer(km_share *share) {
    km_stream *stream = share->streams;
    while (stream != NULL && !stream->is_lingering)
        stream = stream->next;
    if (stream != NULL)
        km_stream_close(stream, KM_CLOSE_NOW);
}

bool km_stream_any_closing_upstream(const km_share *share) {
    for (const km_stream *stream = share->streams; stream != NULL; stream = stream->next)
        if (stream->is_lingering && !stream->is_accepted && km_stream_has_unsent(stream))
            return true;
    return false;
}
