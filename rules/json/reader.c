#include "rules/json/reader.h"

#include <search.h>
#include <stdlib.h>

#include "base/memory.h"

enum { STRIDE_BYTES = 16384, KEY_OVERHEAD_BYTES = 96 };

typedef enum { VALUE, VALUE_OR_CLOSE, KEY, KEY_OR_CLOSE, COLON, COMMA_OR_CLOSE, END } expectation;

typedef struct {
    char closer;
    void *keys; /* a balanced tree, since the sandbox could make a hash table's keys collide */
    size_t keys_before, key_bytes_before;
} container;

struct km_json_reader {
    km_slice text;
    size_t at;
    expectation expected;
    bool is_in_string;
    size_t string_start;
    size_t key_count, key_bytes; /* in all the open containers */
    km_json_word_room room;
    size_t depth;
    container open[KM_JSON_MAX_DEPTH];
};

km_json_reader *km_json_reader_new(km_slice text) {
    km_json_reader *reader = KM_NEW(km_json_reader);
    reader->text = text;
    return reader;
}

static void pop(km_json_reader *reader) {
    const container *closed = &reader->open[--reader->depth];
    tdestroy(closed->keys, free);
    reader->key_count = closed->keys_before;
    reader->key_bytes = closed->key_bytes_before;
}

void km_json_reader_free(km_json_reader *reader) {
    while (reader != NULL && reader->depth > 0)
        pop(reader);
    free(reader);
}

size_t km_json_reader_bytes(const km_json_reader *reader) {
    return sizeof *reader + reader->key_bytes + reader->key_count * KEY_OVERHEAD_BYTES;
}

static KM_RESULT refuse(size_t at, const char *flaw, km_error *err) {
    return km_fail(err, KM_E_REQUEST_NOT_ALLOWED, "%s, at byte %zu", flaw, at + 1);
}

static KM_RESULT refuse_syntax(const km_json_reader *reader, km_error *err) {
    if (reader->at == reader->text.len)
        return km_fail(err, KM_E_REQUEST_NOT_ALLOWED, "ends before its JSON does");
    return refuse(reader->at, reader->expected == END ? "goes on after its JSON" : "is not JSON in UTF-8",
                  err);
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(a, b);
}

static KM_RESULT end_key(km_json_reader *reader, km_json_token *out, km_error *err) {
    out->kind = KM_JSON_KEY;
    out->key = km_json_scalar_read((km_slice){reader->text.ptr + out->start, reader->at - out->start},
                                   &reader->room);
    if (out->key.is_partial)
        return refuse(out->start, "has a key that is over 4 KiB, or holds a NUL or half a surrogate pair",
                      err);
    if (reader->key_count == KM_JSON_MAX_OPEN_KEYS)
        return refuse(out->start, "is over the limit of 100,000 keys in an object and those around it", err);
    char *key = km_slice_dup(out->key.exact);
    if (*(char **)km_must(tsearch(key, &reader->open[reader->depth - 1].keys, compare_keys)) != key) {
        free(key);
        return refuse(out->start, "repeats a key", err);
    }
    reader->key_count++;
    reader->key_bytes += out->key.exact.len;
    reader->expected = COLON;
    return KM_OK;
}

static KM_RESULT end_value(km_json_reader *reader, km_json_token_kind kind, km_json_token *out) {
    out->kind = kind;
    reader->expected = reader->depth > 0 ? COMMA_OR_CLOSE : END;
    return KM_OK;
}

static bool expects_key(const km_json_reader *reader) {
    return reader->expected == KEY || reader->expected == KEY_OR_CLOSE;
}

static KM_RESULT read_string(km_json_reader *reader, km_json_token *out, km_error *err) {
    size_t len = km_json_string_span(km_slice_skip(reader->text, reader->at), STRIDE_BYTES);
    reader->at += len;
    reader->is_in_string = len >= STRIDE_BYTES;
    if (reader->is_in_string)
        return KM_OK;
    if (reader->at == reader->text.len || reader->text.ptr[reader->at] != '"')
        return refuse_syntax(reader, err);
    reader->at++;
    out->start = reader->string_start;
    return expects_key(reader) ? end_key(reader, out, err) : end_value(reader, KM_JSON_SCALAR, out);
}

static KM_RESULT open_container(km_json_reader *reader, bool is_object, km_json_token *out, km_error *err) {
    if (reader->depth == KM_JSON_MAX_DEPTH)
        return refuse(reader->at, "is over the limit of 512 levels", err);
    reader->open[reader->depth++] = (container){.closer = is_object ? '}' : ']',
                                                .keys_before = reader->key_count,
                                                .key_bytes_before = reader->key_bytes};
    reader->at++;
    reader->expected = is_object ? KEY_OR_CLOSE : VALUE_OR_CLOSE;
    out->kind = KM_JSON_OPEN;
    return KM_OK;
}

static KM_RESULT read_key_or_value(km_json_reader *reader, char first, km_json_token *out, km_error *err) {
    if (first == '"') {
        reader->string_start = reader->at++;
        return read_string(reader, out, err);
    }
    if (expects_key(reader))
        return refuse_syntax(reader, err);
    if (first == '{' || first == '[')
        return open_container(reader, first == '{', out, err);
    size_t len = km_json_bare_len(km_slice_skip(reader->text, reader->at));
    reader->at += len;
    return len > 0 ? end_value(reader, KM_JSON_SCALAR, out) : refuse_syntax(reader, err);
}

static KM_RESULT read_inside(km_json_reader *reader, char first, km_json_token *out, km_error *err) {
    char closer = reader->open[reader->depth - 1].closer;
    expectation expected = reader->expected;
    if (first == closer &&
        (expected == COMMA_OR_CLOSE || expected == KEY_OR_CLOSE || expected == VALUE_OR_CLOSE)) {
        reader->at++;
        pop(reader);
        return end_value(reader, KM_JSON_CLOSE, out);
    }
    if (expected != COLON && expected != COMMA_OR_CLOSE)
        return read_key_or_value(reader, first, out, err);
    if (first != (expected == COLON ? ':' : ','))
        return refuse_syntax(reader, err);
    reader->at++;
    reader->expected = first == ',' && closer == '}' ? KEY : VALUE;
    out->kind = first == ',' ? KM_JSON_COMMA : KM_JSON_NOTHING_YET;
    return KM_OK;
}

static bool skip_space(km_json_reader *reader) {
    size_t start = reader->at;
    for (size_t end = KM_MIN(reader->text.len, start + STRIDE_BYTES); reader->at < end; reader->at++) {
        char c = reader->text.ptr[reader->at];
        if (c != ' ' && c != '\n' && c != '\r' && c != '\t')
            break;
    }
    return reader->at > start;
}

static KM_RESULT read_next(km_json_reader *reader, km_json_token *out, km_error *err) {
    if (reader->is_in_string)
        return read_string(reader, out, err);
    if (skip_space(reader))
        return KM_OK;
    bool is_over = reader->at == reader->text.len;
    if (is_over != (reader->expected == END))
        return refuse_syntax(reader, err);
    if (is_over) {
        out->kind = KM_JSON_END;
        return KM_OK;
    }
    return (reader->depth > 0 ? read_inside : read_key_or_value)(reader, reader->text.ptr[reader->at], out,
                                                                 err);
}

KM_RESULT km_json_read(km_json_reader *reader, km_json_token *out, km_error *err) {
    out->kind = KM_JSON_NOTHING_YET;
    out->start = reader->at;
    km_status status = read_next(reader, out, err);
    out->end = reader->at;
    return status;
}
