#include "proxy/wire/h1_reader.h"

#include "proxy/wire/h1_head.h"

static km_field_store *open_store(const llhttp_t *parser) {
    km_h1_reader *reader = parser->data;
    return reader->is_in_body ? &reader->trailers : &reader->fields;
}

static int on_first_line(llhttp_t *parser, const char *at, size_t len) {
    km_h1_reader *reader = parser->data;
    km_buffer_add(&reader->first_line, (km_slice){at, len});
    return 0;
}

static int on_field_piece(llhttp_t *parser, const char *at, size_t len) {
    km_h1_reader *reader = parser->data;
    km_field_store *store = open_store(parser);
    reader->is_over_limit = km_buffer_len(&store->text) + len > KM_HEAD_MAX_BYTES;
    if (reader->is_over_limit)
        return -1;
    km_field_store_add(store, (km_slice){at, len});
    return 0;
}

static int on_name_complete(llhttp_t *parser) {
    km_field_store_end_name(open_store(parser));
    return 0;
}

static int on_value_complete(llhttp_t *parser) {
    km_h1_reader *reader = parser->data;
    reader->is_over_limit = !km_field_store_end_field(open_store(parser));
    return reader->is_over_limit ? -1 : 0;
}

static int on_part_complete(llhttp_t *parser) {
    (void)parser;
    return HPE_PAUSED;
}

static int on_body_piece(llhttp_t *parser, const char *at, size_t len) {
    km_h1_reader *reader = parser->data;
    if (len > 0)
        reader->on_body(reader->owner, (km_slice){at, len});
    return 0;
}

/* After the last chunk come the trailers, whose lines are checked like a head's. */
static int on_chunk_header(llhttp_t *parser) {
    km_h1_reader *reader = parser->data;
    reader->is_in_trailers = parser->content_length == 0;
    return reader->is_in_trailers ? HPE_PAUSED : 0;
}

static const llhttp_settings_t settings = {
    .on_url = on_first_line,
    .on_status = on_first_line,
    .on_header_field = on_field_piece,
    .on_header_field_complete = on_name_complete,
    .on_header_value = on_field_piece,
    .on_header_value_complete = on_value_complete,
    .on_headers_complete = on_part_complete,
    .on_chunk_header = on_chunk_header,
    .on_body = on_body_piece,
    .on_message_complete = on_part_complete,
};

void km_h1_reader_open(km_h1_reader *reader, llhttp_type_t type, void (*on_body)(void *owner, km_slice data),
                       void *owner) {
    *reader =
        (km_h1_reader){.on_body = on_body, .owner = owner, .first_line.is_sensitive = type == HTTP_RESPONSE};
    llhttp_init(&reader->parser, type, &settings);
    reader->parser.data = reader;
}

void km_h1_reader_reset(km_h1_reader *reader) {
    llhttp_reset(&reader->parser);
    reader->head = (km_head){0};
    reader->ending = (km_ending){0};
    reader->is_in_body = reader->is_in_trailers = false;
    reader->head_bytes = 0;
    reader->last_head_byte = '\0';
    if (reader->first_line.capacity > KM_KIB(1))
        km_buffer_drop(&reader->first_line);
    km_buffer_clear(&reader->first_line);
    km_field_store_clear(&reader->fields);
    km_field_store_drop(&reader->trailers);
}

void km_h1_reader_close(km_h1_reader *reader) {
    km_buffer_drop(&reader->first_line);
    km_field_store_drop(&reader->fields);
    km_field_store_drop(&reader->trailers);
}

size_t km_h1_reader_bytes(const km_h1_reader *reader) {
    return reader->first_line.capacity + km_field_store_bytes(&reader->fields) +
           km_field_store_bytes(&reader->trailers);
}

static bool is_indent(char c) {
    return c == ' ' || c == '\t';
}

/* llhttp 8 accepts a folded line, and a bare LF in places. Every line must end in CRLF and start unindented.
 */
static KM_RESULT check_lines(km_h1_reader *reader, km_slice read, km_error *fault) {
    while (read.len > 0) {
        if (reader->last_head_byte == '\n' && is_indent(read.ptr[0]))
            return km_fail(fault, KM_E_BAD_REQUEST, "a header line is folded");
        const char *line_end = memchr(read.ptr, '\n', read.len);
        size_t len = line_end != NULL ? (size_t)(line_end - read.ptr) + 1 : read.len;
        if (line_end != NULL && (len > 1 ? line_end[-1] : reader->last_head_byte) != '\r')
            return km_fail(fault, KM_E_BAD_REQUEST, "a line ends in a bare line feed");
        reader->last_head_byte = read.ptr[len - 1];
        read = km_slice_skip(read, len);
    }
    return KM_OK;
}

static KM_RESULT fail_over_limit(km_error *fault) {
    return km_fail(fault, KM_E_HEAD_TOO_LARGE, KM_HEAD_LIMIT_REASON);
}

/* Runs llhttp until it pauses, which sets `*is_complete`, or has taken all of `input`. */
static KM_RESULT execute(km_h1_reader *reader, km_slice input, size_t *taken, bool *is_complete,
                         km_error *fault) {
    llhttp_errno_t result = llhttp_execute(&reader->parser, input.ptr, input.len);
    *is_complete = result == HPE_PAUSED;
    *taken = *is_complete ? (size_t)(llhttp_get_error_pos(&reader->parser) - input.ptr) : input.len;
    if (*is_complete)
        llhttp_resume(&reader->parser);
    else if (reader->is_over_limit)
        return fail_over_limit(fault);
    else if (result != HPE_OK)
        return km_fail(fault, KM_E_BAD_REQUEST, "it is not valid HTTP/1.1 (%s)",
                       llhttp_get_error_reason(&reader->parser));
    return KM_OK;
}

static KM_RESULT read_head(km_h1_reader *reader, km_slice *data, bool *is_complete, km_error *fault) {
    size_t taken = 0;
    KM_TRY(execute(reader, km_slice_take(*data, KM_HEAD_MAX_BYTES - reader->head_bytes), &taken, is_complete,
                   fault));
    KM_TRY(check_lines(reader, km_slice_take(*data, taken), fault));
    *data = km_slice_skip(*data, taken);
    reader->head_bytes += taken;
    if (!*is_complete)
        return reader->head_bytes < KM_HEAD_MAX_BYTES ? KM_OK : fail_over_limit(fault);
    reader->is_in_body = true;
    return km_h1_head_finish(reader, fault);
}

static KM_RESULT read_body(km_h1_reader *reader, km_slice *data, bool *is_complete, km_error *fault) {
    size_t taken = 0;
    bool was_in_trailers = reader->is_in_trailers;
    KM_TRY(execute(reader, *data, &taken, is_complete, fault));
    if (was_in_trailers)
        KM_TRY(check_lines(reader, km_slice_take(*data, taken), fault));
    *data = km_slice_skip(*data, taken);
    *is_complete = *is_complete && was_in_trailers == reader->is_in_trailers;
    if (!*is_complete)
        return KM_OK;
    reader->ending.trailers = km_field_store_finish(&reader->trailers);
    KM_TRY(km_fields_check(reader->ending.trailers, fault));
    km_fields_remove_hop_by_hop(&reader->ending.trailers);
    return KM_OK;
}

km_h1_event km_h1_reader_read(km_h1_reader *reader, km_slice *data, km_error *fault) {
    km_h1_event completion = reader->is_in_body ? KM_H1_END : KM_H1_HEAD;
    bool is_complete = false;
    if (km_failed((reader->is_in_body ? read_body : read_head)(reader, data, &is_complete, fault)))
        return KM_H1_FAULT;
    return is_complete ? completion : KM_H1_MORE;
}
