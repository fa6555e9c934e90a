#include "cli/author/page.h"

#include <jansson.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* libyaml counts all of these as the end of a line. */
static size_t newline_len(km_slice rest) {
    static const km_slice newlines[] = {KM_SLICE_INIT("\r\n"),         KM_SLICE_INIT("\n"),
                                        KM_SLICE_INIT("\r"),           KM_SLICE_INIT("\xc2\x85"),
                                        KM_SLICE_INIT("\xe2\x80\xa8"), KM_SLICE_INIT("\xe2\x80\xa9")};
    for (size_t i = 0; i < KM_COUNT(newlines); i++)
        if (rest.ptr[0] == newlines[i].ptr[0] && km_slice_starts(rest, newlines[i]))
            return newlines[i].len;
    return 0;
}

static void find_lines(km_page *page) {
    km_slice text = page->file.text;
    size_t at = km_slice_starts(text, KM_SLICE(BYTE_ORDER_MARK)) ? strlen(BYTE_ORDER_MARK) : 0;
    KM_APPEND(&page->arena, page->line_starts, page->line_count, at);
    while (at < text.len) {
        size_t len = newline_len(km_slice_skip(text, at));
        at += KM_MAX(len, 1);
        if (len > 0)
            KM_APPEND(&page->arena, page->line_starts, page->line_count, at);
    }
    page->newline = km_slice_contains(text, KM_SLICE("\r\n")) ? "\r\n" : "\n";
}

static bool is_json(km_slice text) {
    json_t *value = json_loadb(text.ptr, text.len, JSON_DECODE_INT_AS_REAL, NULL);
    json_decref(value);
    return value != NULL;
}

KM_RESULT km_page_open(km_page *page, const char *name, km_buffer *text, km_error *err) {
    *page = (km_page){.text = text, .file = {.text = km_buffer_slice(text), .name = name}};
    if (!km_text_is_utf8(page->file.text))
        return km_fail(err, KM_E_USAGE, "cannot add to %s, which is not in UTF-8; save it as that", name);
    km_position at;
    if (km_failed(km_document_read(&page->arena, &page->file, &page->root, &at, err))) {
        km_error_prefix(err, "%s:%u:%u", name, at.line, at.column);
        return (km_status){KM_E_POLICY};
    }
    find_lines(page);
    page->is_json = page->root->is_flow && is_json(km_slice_skip(page->file.text, page->line_starts[0]));
    return KM_OK;
}

void km_page_drop(km_page *page) {
    km_arena_drop(&page->arena);
}

size_t km_page_line_start(const km_page *page, unsigned line) {
    return line <= page->line_count ? page->line_starts[line - 1] : km_buffer_len(page->text);
}

/* A column counts characters. */
static size_t offset_of(const km_page *page, unsigned line, unsigned column) {
    km_slice text = km_buffer_slice(page->text);
    size_t at = km_page_line_start(page, line);
    for (uint32_t character = 0; column > 1 && at < text.len; column--)
        at += km_text_decode(km_slice_skip(text, at), &character);
    return at;
}

size_t km_page_start(const km_page *page, const km_node *node) {
    return offset_of(page, node->position.line, node->position.column);
}

size_t km_page_end(const km_page *page, const km_node *node) {
    return offset_of(page, node->end_line, node->end_column);
}

static void add_indented(const km_page *page, km_buffer *out, const char *text, unsigned indent) {
    for (; *text != '\0'; text++)
        if (*text == '\n')
            km_buffer_format(out, "%s%*s", page->newline, (int)indent, "");
        else
            km_buffer_add_byte(out, *text);
}

void km_page_replace(km_page *page, size_t start, size_t end, const char *text, unsigned indent) {
    KM_AUTO(km_buffer_drop) km_buffer rest = {0};
    km_buffer_add(&rest, km_slice_skip(km_buffer_slice(page->text), end));
    km_buffer_truncate(page->text, start);
    add_indented(page, page->text, text, indent);
    km_buffer_add(page->text, km_buffer_slice(&rest));
}

void km_page_insert_lines(km_page *page, unsigned line, const char *lines, unsigned indent) {
    size_t at = km_page_line_start(page, line);
    bool follows_open_line = line > page->line_count && page->line_starts[page->line_count - 1] < at;
    KM_AUTO(km_buffer_drop) km_buffer margin = {0};
    km_buffer_format(&margin, "%s%*s", follows_open_line ? "\n" : "", (int)indent, "");
    km_page_replace(page, at, at, "\n", 0);
    km_page_replace(page, at, at, lines, indent);
    km_page_replace(page, at, at, km_buffer_text(&margin), 0);
}
