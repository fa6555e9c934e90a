/* An HTTP/2 stream's life. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/memory.h"
#include "proxy/wire/h2_state.h"

static void on_job(km_job *job) {
    km_h2_stream *stream = KM_OWNER(job, km_h2_stream, job);
    stream->session->side->run_stream(stream);
}

km_h2_stream *km_h2_stream_new(km_h2_session *session) {
    km_h2_stream *stream = KM_NEW(km_h2_stream);
    stream->leg.ops = session->side->leg_ops;
    stream->session = session;
    stream->job.run = on_job;
    stream->window = session->side->first_window;
    DL_APPEND(session->streams, stream);
    km_h2_stream_charge(stream);
    return stream;
}

km_h2_stream *km_h2_stream_find(const km_h2_session *session, int32_t id) {
    return session->socket != NULL ? nghttp2_session_get_stream_user_data(session->engine, id) : NULL;
}

/* A request that has arrived but is not yet lent counts too: it gets its record even if it is reset. */
static bool is_wanted(const km_h2_stream *stream) {
    return stream->is_lent || stream->is_due;
}

void km_h2_stream_defer(km_h2_stream *stream) {
    if (is_wanted(stream))
        km_defer(stream->session->share->loop, KM_PHASE_WORK, &stream->job);
}

void km_h2_stream_charge(km_h2_stream *stream) {
    if (stream->is_closed && !is_wanted(stream))
        return;
    if (km_buffer_len(&stream->unread) == 0)
        km_buffer_drop(&stream->unread);
    if (km_buffer_len(&stream->unsent) == 0)
        km_buffer_drop(&stream->unsent);
    km_share_charge(stream->session->share, &stream->charged,
                    sizeof *stream + stream->unread.capacity + stream->unsent.capacity +
                        km_h2_block_bytes(&stream->head_block) + km_h2_block_bytes(&stream->trailer_block) +
                        km_field_store_bytes(&stream->unsent_trailers));
}

void km_h2_stream_fail(km_h2_stream *stream, km_code code, const char *format, ...) {
    if (stream->failure != NULL || stream->is_failure_told)
        return;
    stream->failure = KM_NEW(km_error);
    stream->failure->code = code;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(stream->failure->reason, sizeof stream->failure->reason, format, arguments);
    va_end(arguments);
    km_h2_stream_defer(stream);
}

void km_h2_stream_tell_failure(km_h2_stream *stream) {
    if (!stream->is_lent || stream->failure == NULL || stream->is_failure_told)
        return;
    stream->is_failure_told = true;
    stream->leg.events->on_error(stream->leg.user, stream->failure);
}

void km_h2_stream_reset(km_h2_stream *stream, uint32_t error_code) {
    if (stream->is_closed)
        return;
    if (nghttp2_submit_rst_stream(stream->session->engine, NGHTTP2_FLAG_NONE, stream->id, error_code) != 0)
        km_out_of_memory();
    km_h2_session_defer_send(stream->session);
}

static void destroy(km_job *job) {
    km_h2_stream *stream = KM_OWNER(job, km_h2_stream, job);
    km_h2_block_drop(&stream->head_block);
    km_h2_block_drop(&stream->trailer_block);
    km_field_store_drop(&stream->unsent_trailers);
    km_buffer_drop(&stream->unread);
    km_buffer_drop(&stream->unsent);
    free(stream->failure);
    free(stream);
}

static void retire_if_done(km_h2_stream *stream) {
    km_h2_session *session = stream->session;
    if (!stream->is_closed || is_wanted(stream))
        return;
    DL_DELETE(session->streams, stream);
    km_share_charge(session->share, &stream->charged, 0);
    km_defer_destroy(session->share->loop, &stream->job, destroy);
}

void km_h2_stream_mark_closed(km_h2_stream *stream) {
    if (stream->is_closed)
        return;
    stream->is_closed = true;
    km_timer_free(stream->linger);
    if (stream->id != 0)
        nghttp2_session_set_stream_user_data(stream->session->engine, stream->id, NULL);
    km_buffer_clear(&stream->unsent);
    km_h2_stream_defer(stream);
    retire_if_done(stream);
}

void km_h2_stream_lend(km_h2_stream *stream) {
    stream->is_lent = true;
    stream->is_due = false;
    stream->session->lent_count++;
}

void km_h2_stream_take_back(km_h2_stream *stream) {
    km_h2_stream_discard_unread(stream);
    km_job_cancel(&stream->job);
    stream->is_lent = false;
    stream->session->lent_count--;
    retire_if_done(stream);
    km_h2_session_review(stream->session);
}
