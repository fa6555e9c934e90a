#include "audit/reader.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "audit/format.h"
#include "audit/progress.h"

enum { READ_BYTES = 64 << 10, JSON_FLAGS = JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL };

static const km_slice record_start = KM_SLICE_INIT(KM_RECORD_START);

/* Whether `bytes` begin as a record does, and have no fault but that they stop. */
static bool is_torn(km_slice bytes) {
    if (!km_slice_starts(bytes, record_start))
        return km_slice_starts(record_start, bytes);
    /* The parser has other names for half a word, escape or character. */
    for (; bytes.len > 0; bytes.len--) {
        uint8_t last = (uint8_t)bytes.ptr[bytes.len - 1];
        if (!isalnum(last) && last != '\\' && last < 0x80)
            break;
    }
    json_error_t error;
    json_t *whole = json_loadb(bytes.ptr, bytes.len, JSON_FLAGS, &error);
    json_decref(whole);
    return whole == NULL && json_error_code(&error) == json_error_premature_end_of_input;
}

static km_entry_kind classify(km_log_reader *reader, km_slice bytes) {
    if (bytes.len > KM_RECORD_MAX_BYTES)
        return KM_ENTRY_TOO_LONG;
    /* jansson can overlook a NUL byte, which JSON allows nowhere. */
    if (km_slice_has(bytes, '\0'))
        return KM_ENTRY_DAMAGED;
    reader->object = json_loadb(bytes.ptr, bytes.len, JSON_FLAGS, NULL);
    if (json_is_object(reader->object))
        return KM_ENTRY_OBJECT;
    return is_torn(bytes) ? KM_ENTRY_TORN : KM_ENTRY_DAMAGED;
}

/* Where the entry at the start of `text` ends: at a newline or the start of a record. NULL if at neither. */
static const char *find_end(km_slice text) {
    if (text.len == 0)
        return NULL;
    const char *newline = memchr(text.ptr, '\n', text.len);
    km_slice rest =
        km_slice_skip(newline != NULL ? km_slice_take(text, (size_t)(newline - text.ptr)) : text, 1);
    const char *glued = memmem(rest.ptr, rest.len, record_start.ptr, record_start.len);
    return glued != NULL ? glued : newline;
}

static KM_RESULT read_more(km_log_reader *reader, const char *what, km_error *err) {
    if (reader->may_read != NULL && !reader->may_read(reader->user)) {
        reader->is_at_end = reader->is_growing = true;
        return KM_OK;
    }
    char *room = km_buffer_reserve(&reader->unread, READ_BYTES);
    ssize_t got = TEMP_FAILURE_RETRY(read(reader->fd, room, READ_BYTES));
    if (got < 0)
        return km_fail_errno(err, "cannot read %s", what);
    km_buffer_commit(&reader->unread, (size_t)got);
    reader->is_at_end = got == 0;
    km_progress_advance((uint64_t)got);
    return KM_OK;
}

/* Takes the next entry's bytes. If it is too long to hold, only some, and `is_skipping` is then set. */
static KM_RESULT take_bytes(km_log_reader *reader, const char *what, km_slice *out, km_error *err) {
    for (;;) {
        km_slice text = km_buffer_slice(&reader->unread);
        const char *end = find_end(text);
        if (end == NULL && reader->is_at_end && reader->is_growing)
            return KM_OK;
        if (end != NULL || reader->is_at_end) {
            bool ends_line = end != NULL && *end == '\n';
            *out = end != NULL ? km_slice_take(text, (size_t)(end - text.ptr)) : text;
            km_buffer_consume(&reader->unread, out->len + ends_line);
            reader->lines_passed += ends_line;
            reader->is_skipping = false;
            return KM_OK;
        }
        if (text.len > KM_RECORD_MAX_BYTES + record_start.len) {
            *out =
                km_slice_take(text, text.len - record_start.len); /* a record may be starting in the rest */
            km_buffer_consume(&reader->unread, out->len);
            reader->is_skipping = true;
            return KM_OK;
        }
        KM_TRY(read_more(reader, what, err));
    }
}

static bool has_more(const km_log_reader *reader) {
    km_slice text = km_buffer_slice(&reader->unread);
    return !reader->is_at_end || (reader->is_growing ? find_end(text) != NULL : text.len > 0);
}

KM_RESULT km_log_reader_split(km_log_reader *reader, const char *what, km_log_entry *out, km_error *err) {
    json_decref(reader->object);
    reader->object = NULL;
    while (has_more(reader)) {
        bool was_skipping = reader->is_skipping;
        *out = (km_log_entry){.line = reader->lines_passed + 1};
        KM_TRY(take_bytes(reader, what, &out->bytes, err));
        /* A writer ends its torn line, which leaves an empty one if another process got there first. */
        if (!was_skipping && out->bytes.len > 0)
            return KM_OK;
    }
    *out = (km_log_entry){.kind = KM_ENTRY_END};
    return KM_OK;
}

void km_log_reader_parse(km_log_reader *reader, km_log_entry *entry) {
    entry->kind = classify(reader, entry->bytes);
    entry->object = reader->object;
}

KM_RESULT km_log_reader_next(km_log_reader *reader, const char *what, km_log_entry *out, km_error *err) {
    KM_TRY(km_log_reader_split(reader, what, out, err));
    if (out->bytes.len > 0)
        km_log_reader_parse(reader, out);
    return KM_OK;
}

void km_log_reader_drop(km_log_reader *reader) {
    json_decref(reader->object);
    km_buffer_drop(&reader->unread);
}
