#include "tests/unit/proxy/transcript.h"

#include "base/memory.h"

static void on_body(void *owner, km_slice data) {
    transcript *out = owner;
    km_buffer_add(&out->unfinished, data);
}

/* False if no other message can follow. */
static bool end_message(transcript *out, km_h1_reader *reader) {
    const km_head *head = &reader->head;
    km_framing framing = km_h1_framing(head, true);
    if (out->inspect != NULL)
        out->inspect(head, reader->ending.trailers);
    km_h1_write_head(&out->written, head, framing, head->closes_connection ? "close" : NULL);
    km_h1_write_body(&out->written, framing, km_buffer_slice(&out->unfinished));
    km_h1_write_end(&out->written, framing, reader->ending.trailers);
    km_buffer_clear(&out->unfinished);
    out->message_count++;
    bool goes_on = !head->closes_connection && head->upgrade.len == 0;
    km_h1_reader_reset(reader);
    return goes_on;
}

static bool read_piece(transcript *out, km_h1_reader *reader, km_slice piece) {
    /* A copy of just this size, so that the sanitizer sees a read beyond it, or after this call. */
    KM_AUTO(km_free_drop) char *copy = memcpy(km_alloc(piece.len), piece.ptr, piece.len);
    for (km_slice rest = {copy, piece.len}; rest.len > 0;) {
        km_h1_event event = km_h1_reader_read(reader, &rest, &out->fault);
        out->head_count += event == KM_H1_HEAD;
        bool is_whole = event == KM_H1_END || (event == KM_H1_HEAD && !reader->head.has_body);
        if (event == KM_H1_FAULT || (is_whole && !end_message(out, reader)))
            return false;
    }
    return true;
}

void transcript_read(transcript *out, km_slice input, rig_split split) {
    KM_AUTO(km_h1_reader_close) km_h1_reader reader;
    km_h1_reader_open(&reader, out->is_of_responses ? HTTP_RESPONSE : HTTP_REQUEST, on_body, out);
    reader.answers_head = out->answers_head;
    while (input.len > 0)
        if (!read_piece(out, &reader, rig_take_piece(&split, &input)))
            return;
    if (reader.is_in_body && reader.head.ends_at_close)
        end_message(out, &reader);
}

bool transcript_eq(const transcript *a, const transcript *b) {
    return a->head_count == b->head_count && (a->fault.code == KM_E_NONE) == (b->fault.code == KM_E_NONE) &&
           km_slice_eq(km_buffer_slice(&a->written), km_buffer_slice(&b->written)) &&
           km_slice_eq(km_buffer_slice(&a->unfinished), km_buffer_slice(&b->unfinished));
}

void transcript_drop(transcript *out) {
    km_buffer_drop(&out->written);
    km_buffer_drop(&out->unfinished);
}
