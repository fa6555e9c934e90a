#include "proxy/wire/h1_writer.h"

#define CRLF KM_SLICE("\r\n")

km_framing km_h1_framing(const km_head *head, bool peer_reads_chunks) {
    if (!head->has_body || head->has_length)
        return KM_FRAMED_BY_LENGTH;
    return peer_reads_chunks && !head->ends_at_close ? KM_FRAMED_IN_CHUNKS : KM_FRAMED_BY_CLOSE;
}

static void write_field(km_buffer *out, km_slice name, km_slice value) {
    km_buffer_add(out, name);
    km_buffer_add(out, KM_SLICE(": "));
    km_buffer_add(out, value);
    km_buffer_add(out, CRLF);
}

static void write_fields(km_buffer *out, km_fields fields) {
    for (size_t i = 0; i < fields.count; i++) {
        out->is_sensitive = out->is_sensitive || fields.items[i].is_sensitive;
        write_field(out, fields.items[i].name, fields.items[i].value);
    }
}

static void write_request_line(km_buffer *out, const km_head *head) {
    out->is_sensitive = out->is_sensitive || head->has_key_in_target;
    km_buffer_add(out, head->method);
    km_buffer_add_byte(out, ' ');
    km_buffer_add(out, head->target);
    km_buffer_add(out, KM_SLICE(" HTTP/1.1\r\n"));
    write_field(out, KM_SLICE("Host"), head->authority);
}

static void write_status_line(km_buffer *out, const km_head *head) {
    km_buffer_add(out, KM_SLICE("HTTP/1.1 "));
    km_buffer_add_number(out, head->status);
    km_buffer_add_byte(out, ' ');
    km_buffer_add(out, head->phrase.len > 0 ? head->phrase : km_status_phrase(head->status));
    km_buffer_add(out, CRLF);
}

void km_h1_write_head(km_buffer *out, const km_head *head, km_framing framing, const char *connection) {
    km_buffer_reserve(out, KM_KIB(2)); /* one allocation for a usual head and a small body */
    (head->status == 0 ? write_request_line : write_status_line)(out, head);
    write_fields(out, head->fields);
    if (head->has_length) {
        km_buffer_add(out, KM_SLICE("Content-Length: "));
        km_buffer_add_number(out, head->length);
        km_buffer_add(out, CRLF);
    } else if (framing == KM_FRAMED_IN_CHUNKS) {
        write_field(out, KM_SLICE("Transfer-Encoding"), KM_SLICE("chunked"));
    }
    if (head->upgrade.len > 0) {
        write_field(out, KM_SLICE("Upgrade"), head->upgrade);
        connection = "Upgrade";
    }
    if (connection != NULL)
        write_field(out, KM_SLICE("Connection"), km_slice_of(connection));
    km_buffer_add(out, CRLF);
}

static void write_chunk_size(km_buffer *out, size_t size) {
    char digits[2 * sizeof size];
    size_t first = sizeof digits;
    for (; size > 0; size /= 16)
        digits[--first] = "0123456789abcdef"[size % 16];
    km_buffer_add(out, (km_slice){digits + first, sizeof digits - first});
    km_buffer_add(out, CRLF);
}

void km_h1_write_body(km_buffer *out, km_framing framing, km_slice data) {
    if (framing != KM_FRAMED_IN_CHUNKS) {
        km_buffer_add(out, data);
    } else if (data.len > 0) { /* an empty chunk would end the body */
        km_buffer_reserve(out, data.len + 32);
        write_chunk_size(out, data.len);
        km_buffer_add(out, data);
        km_buffer_add(out, CRLF);
    }
}

void km_h1_write_end(km_buffer *out, km_framing framing, km_fields trailers) {
    if (framing != KM_FRAMED_IN_CHUNKS)
        return;
    km_buffer_add(out, KM_SLICE("0\r\n"));
    write_fields(out, trailers);
    km_buffer_add(out, CRLF);
}
