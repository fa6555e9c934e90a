#include "cli/pending_text.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/text.h"
#include "rules/amount.h"

typedef void value_writer(const json_t *value, km_buffer *out);

static void add_bytes(const json_t *value, void (*add)(km_buffer *out, km_slice text), km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer bytes = {0};
    km_json_to_bytes(value, &bytes);
    add(out, km_buffer_slice(&bytes));
}

void km_pending_add_value(const json_t *value, km_buffer *out) {
    add_bytes(value, km_text_add_printable, out);
}

static uint64_t count_of(const json_t *object, const char *name) {
    uint64_t count = 0;
    km_json_to_count(json_object_get(object, name), &count);
    return count;
}

static void add_number(const json_t *value, km_buffer *out) {
    km_buffer_format(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
}

static void add_words(const json_t *list, km_buffer *out) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        km_buffer_add_text(out, i > 0 ? " " : "");
        add_bytes(json_array_get(list, i), km_text_add_word, out);
    }
    if (json_array_size(list) == 0)
        km_buffer_add_text(out, "none");
}

static void add_line(const char *label, const json_t *value, value_writer *write, km_buffer *out) {
    if (value == NULL)
        return;
    km_buffer_format(out, "  %-10s ", label);
    write(value, out);
    km_buffer_add_byte(out, '\n');
}

/* Behind a bar, no line of it can pass for one of keymoat's. */
static void add_body(const json_t *body, km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer preview = {0};
    km_buffer_format(out, "  %-10s %" PRIu64 " bytes, SHA-256 ", "body", count_of(body, "size"));
    km_pending_add_value(json_object_get(body, "sha256"), out);
    km_buffer_add_byte(out, '\n');
    km_json_to_bytes(json_object_get(body, "preview"), &preview);
    km_slice rest = km_buffer_slice(&preview);
    for (int lines = 0; rest.len > 0; lines++) {
        enum { MAX_LINES = 40 }; /* then line ends are spelt out, or blank lines could scroll the rest away */
        km_slice line = rest;
        if (lines < MAX_LINES)
            line = km_slice_cut(&rest, '\n');
        else
            rest.len = 0;
        km_buffer_add_text(out, "    | ");
        km_text_add_printable(out, line);
        km_buffer_add_byte(out, '\n');
    }
    if (json_is_true(json_object_get(body, "cut")))
        km_buffer_format(out, "  %-10s the preview is cut: the body goes on, and all of it would be sent\n",
                         "note");
}

static void add_entry(json_t *entry, km_buffer *out) {
    static const struct {
        const char *name;
        value_writer *write;
    } members[] = {
        {"run", km_pending_add_value},    {"task", km_pending_add_value},
        {"tool", km_pending_add_value},   {"user", km_pending_add_value},
        {"rule", km_pending_add_value},   {"reason", km_pending_add_value},
        {"method", km_pending_add_value}, {"protocol", km_pending_add_value},
        {"host", km_pending_add_value},   {"port", add_number},
        {"path", km_pending_add_value},   {"query", km_pending_add_value},
        {"secrets", add_words},           {"program", km_pending_add_value},
        {"script", km_pending_add_value}, {"argv", add_words},
        {"folder", km_pending_add_value},
    };
    km_pending_add_value(json_object_get(entry, "id"), out);
    km_buffer_add_text(out, "  ");
    km_pending_add_value(json_object_get(entry, "summary"), out);
    km_buffer_format(out, "\n  %-10s %s so far, %s left\n", "waiting",
                     km_time_roughly(count_of(entry, "age_ms")).text,
                     km_time_roughly(count_of(entry, "left_ms")).text);
    for (size_t i = 0; i < KM_COUNT(members); i++)
        add_line(members[i].name, json_object_get(entry, members[i].name), members[i].write, out);
    const json_t *headers = json_object_get(entry, "headers");
    for (size_t i = 0; i < json_array_size(headers); i++)
        add_line("header", json_array_get(headers, i), km_pending_add_value, out);
    if (json_object_get(entry, "body") != NULL)
        add_body(json_object_get(entry, "body"), out);
    add_line("note", json_object_get(entry, "caveat"), km_pending_add_value, out);
    add_line("--for-run", json_object_get(entry, "scope"), km_pending_add_value, out);
}

/* Where the terminal wrapped a line, the sandbox could make the next row pass for one of keymoat's. The text
 * is UTF-8, and no character is wider than two columns. */
static void add_folded(km_slice text, size_t columns, km_buffer *out) {
    static const km_slice mark = KM_SLICE_INIT("    > ");
    for (size_t i = 0, used = 0; i < text.len; i++) {
        uint8_t byte = (uint8_t)text.ptr[i];
        size_t width = byte >= 0xc0 ? 2 : byte < 0x80 && byte != '\n';
        if (columns > 2 * mark.len && used + width > columns) {
            km_buffer_add_byte(out, '\n');
            km_buffer_add(out, mark);
            used = mark.len;
        }
        km_buffer_add_byte(out, text.ptr[i]);
        used = byte == '\n' ? 0 : used + width;
    }
}

void km_pending_add_text(json_t *entry, size_t columns, km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    add_entry(entry, &text);
    add_folded(km_buffer_slice(&text), columns, out);
}

static void add_plain_json(const json_t *value, km_buffer *out) {
    if (json_is_integer(value))
        add_number(value, out);
    else if (json_is_boolean(value))
        km_buffer_add_text(out, json_is_true(value) ? "true" : "false");
    else
        add_bytes(value, km_text_add_json, out);
}

static void add_json_object(json_t *object, void (*add)(json_t *value, km_buffer *out), km_buffer *out) {
    const char *separator = "";
    km_buffer_add_byte(out, '{');
    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at)) {
        km_buffer_add_text(out, separator);
        km_text_add_json(out, km_slice_of(json_object_iter_key(at)));
        km_buffer_add_byte(out, ':');
        add(json_object_iter_value(at), out);
        separator = ",";
    }
    km_buffer_add_byte(out, '}');
}

static void add_json(json_t *value, km_buffer *out) {
    if (json_is_object(value) && json_object_get(value, "hex") == NULL) {
        add_json_object(value, add_json, out);
    } else if (json_is_array(value)) {
        km_buffer_add_byte(out, '[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            km_buffer_add_text(out, i > 0 ? "," : "");
            add_plain_json(json_array_get(value, i), out);
        }
        km_buffer_add_byte(out, ']');
    } else {
        add_plain_json(value, out);
    }
}

void km_pending_add_json(json_t *entry, km_buffer *out) {
    add_json(entry, out);
    km_buffer_add_byte(out, '\n');
}
