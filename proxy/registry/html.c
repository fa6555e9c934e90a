#include "proxy/registry/html.h"

#include <stdlib.h>

#include "base/text.h"
#include "proxy/held_body.h"
#include "proxy/wire/http.h"

typedef enum { HREF, REQUIRES_PYTHON, YANKED, METADATA, OLD_METADATA, UPLOAD_TIME, ATTRIBUTES } attribute;

/* PEP 714 gave the metadata's key a new name, since old versions of pip fail on the first one in JSON. */
static const struct {
    const char *in_html, *in_json;
} attributes[ATTRIBUTES] = {{"href", "url"},
                            {"data-requires-python", "requires-python"},
                            {"data-yanked", "yanked"},
                            {"data-core-metadata", "core-metadata"},
                            {"data-dist-info-metadata", "core-metadata"},
                            {"data-upload-time", "upload-time"}};

static const struct {
    const char *name;
    char character;
} entities[] = {{"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''}};

/* Takes what precedes the first of `stops`, or of the blanks. */
static km_slice take_until(km_slice *rest, km_slice stops) {
    size_t len = 0;
    while (len < rest->len && (uint8_t)rest->ptr[len] > ' ' && !km_slice_has(stops, rest->ptr[len]))
        len++;
    km_slice taken = km_slice_take(*rest, len);
    *rest = km_slice_skip(*rest, len);
    return taken;
}

static bool skip_mark(km_slice *rest, char mark) {
    while (rest->len > 0 && (uint8_t)rest->ptr[0] <= ' ')
        *rest = km_slice_skip(*rest, 1);
    bool is_there = rest->len > 0 && rest->ptr[0] == mark;
    *rest = km_slice_skip(*rest, is_there);
    return is_there;
}

static km_slice take_value(km_slice *rest) {
    if (!skip_mark(rest, '='))
        return KM_SLICE("");
    if (skip_mark(rest, '"'))
        return km_slice_cut(rest, '"');
    return skip_mark(rest, '\'') ? km_slice_cut(rest, '\'') : take_until(rest, KM_SLICE(">"));
}

/* Up to the end of the tag. One that is missing has a NULL for its text. */
static void take_attributes(km_slice *rest, km_slice *values) {
    while (!skip_mark(rest, '>') && rest->len > 0) {
        km_slice name = take_until(rest, KM_SLICE("=>"));
        km_slice value = take_value(rest);
        for (attribute i = 0; i < ATTRIBUTES; i++)
            if (values[i].ptr == NULL && km_slice_eq_nocase(name, km_slice_of(attributes[i].in_html)))
                values[i] = value;
    }
}

/* 0 for one that is unknown, or outside ASCII. */
static char entity_value(km_slice name) {
    for (size_t i = 0; i < KM_COUNT(entities); i++)
        if (km_slice_eq(name, km_slice_of(entities[i].name)))
            return entities[i].character;
    char digits[8] = "";
    if (!km_slice_starts(name, KM_SLICE("#")) || name.len > sizeof digits)
        return 0;
    memcpy(digits, name.ptr + 1, name.len - 1);
    bool is_hex = km_ascii_lower(digits[0]) == 'x';
    unsigned long code = strtoul(digits + is_hex, NULL, is_hex ? 16 : 10);
    return (char)(code < 0x80 ? code : 0);
}

static km_slice unescape(km_slice text, km_buffer *space) {
    km_buffer_clear(space);
    for (size_t at = 0; at < text.len; at++) {
        char meant = 0;
        if (text.ptr[at] == '&') {
            km_slice window = km_slice_take(km_slice_skip(text, at + 1), 10);
            km_slice name = km_slice_has(window, ';') ? km_slice_cut(&window, ';') : KM_SLICE("");
            meant = entity_value(name);
            at += meant != 0 ? name.len + 1 : 0;
        }
        km_buffer_add_byte(space, (char)(meant != 0 ? meant : text.ptr[at]));
    }
    return km_buffer_slice(space);
}

/* From NAME=DIGEST. */
static void add_hashes(km_slice hash, const char *otherwise, km_buffer *json) {
    km_slice name = km_slice_cut(&hash, '=');
    if (hash.len == 0 || km_has_control_byte(name)) {
        km_buffer_add_text(json, otherwise);
        return;
    }
    km_buffer_add_byte(json, '{');
    km_text_add_json(json, name);
    km_buffer_add_byte(json, ':');
    km_text_add_json(json, hash);
    km_buffer_add_byte(json, '}');
}

static void add_link(km_slice link, km_buffer *json) {
    km_slice url = km_slice_cut(&link, '#');
    km_text_add_json(json, url);
    km_buffer_add_text(json, ",\"hashes\":");
    add_hashes(link, "{}", json);
    KM_AUTO(km_buffer_drop) km_buffer space = {0};
    km_slice path = km_slice_cut(&url, '?');
    km_package file = {0};
    if (km_path_decode(path, false, km_buffer_reserve(&space, path.len), &path))
        km_pypi_read_file(path, &file);
    km_buffer_add_text(json, ",\"filename\":");
    km_text_add_json(json, km_slice_of(file.release));
}

static void add_file(km_slice *values, km_buffer *json) {
    KM_AUTO(km_buffer_drop) km_buffer space = {0};
    for (attribute i = 0; i < ATTRIBUTES; i++) {
        if (values[i].ptr == NULL || (i == OLD_METADATA && values[METADATA].ptr != NULL))
            continue;
        km_slice value = unescape(values[i], &space);
        km_buffer_format(json, "%s\"%s\":", i == HREF ? "{" : ",", attributes[i].in_json);
        if (i == HREF)
            add_link(value, json);
        else if (i == METADATA || i == OLD_METADATA)
            add_hashes(value, km_slice_eq(value, KM_SLICE("false")) ? "false" : "true", json);
        else if (i == YANKED && value.len == 0)
            km_buffer_add_text(json, "true");
        else
            km_text_add_json(json, value);
    }
    km_buffer_add_byte(json, '}');
}

static void skip_comment(km_slice *rest) {
    const char *end = memmem(rest->ptr, rest->len, "-->", 3);
    *rest = km_slice_skip(*rest, end != NULL ? (size_t)(end - rest->ptr) : rest->len);
}

void km_html_to_json(km_slice html, const char *project, size_t max_bytes, km_buffer *json) {
    km_buffer_format(json, "{\"meta\":{\"api-version\":\"1.0\"},\"name\":\"%s\",\"files\":[", project);
    const char *separator = "";
    for (km_slice_cut(&html, '<'); html.len > 0 && km_buffer_len(json) <= max_bytes;
         km_slice_cut(&html, '<')) {
        km_slice values[ATTRIBUTES] = {0};
        if (km_slice_starts(html, KM_SLICE("!--")))
            skip_comment(&html);
        else if (km_slice_eq_nocase(take_until(&html, KM_SLICE("<>")), KM_SLICE("a")))
            take_attributes(&html, values);
        if (values[HREF].len > 0) {
            km_buffer_add_text(json, separator);
            add_file(values, json);
            separator = ",";
        }
    }
    km_buffer_add_text(json, "]}");
}

static bool is_too_long(const km_buffer *out) {
    return km_buffer_len(out) > KM_HELD_BODY_MAX_BYTES;
}

/* A publisher's text may grow fivefold here, so it stops at the limit. */
static void add_escaped(km_slice text, km_buffer *out) {
    for (size_t at = 0; at < text.len && !is_too_long(out); at++) {
        char c = text.ptr[at];
        if (c == '&' || c == '<' || c == '>' || c == '"' || c == '\'')
            km_buffer_add(out,
                          (km_slice){(char[]){'&', '#', (char)('0' + c / 10), (char)('0' + c % 10), ';'}, 5});
        else
            km_buffer_add_byte(out, c);
    }
}

static void add_string(const km_outline *page, km_item item, km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer space = {0};
    add_escaped(km_outline_string(page, item, &space), out);
}

/* HTML has room for one. Returns whether there is any. */
static bool write_hash(const km_outline *page, km_item hashes, const char *before, km_buffer *out) {
    km_item hash = km_outline_member(page, hashes, "sha256");
    hash = hash != 0 ? hash : km_outline_next(page, hashes, 0);
    if (hash == 0)
        return false;
    km_buffer_add_text(out, before);
    add_escaped(km_outline_name(page, hash), out);
    km_buffer_add_byte(out, '=');
    add_string(page, hash, out);
    return true;
}

static void write_attribute(const km_outline *page, km_item file, attribute which, km_buffer *out) {
    km_item item = km_outline_member(page, file, attributes[which].in_json);
    km_slice value = km_outline_value(page, item);
    if (item == 0 || km_slice_eq(value, KM_SLICE("null")) || km_slice_eq(value, KM_SLICE("false")))
        return;
    km_buffer_format(out, " %s=\"", attributes[which].in_html);
    if (which != METADATA && which != OLD_METADATA)
        add_string(page, item, out);
    else if (!write_hash(page, item, "", out))
        km_buffer_add_text(out, "true");
    if (which == HREF && !km_slice_has(value, '#'))
        write_hash(page, km_outline_member(page, file, "hashes"), "#", out);
    km_buffer_add_byte(out, '"');
}

KM_RESULT km_html_write(const km_releases *listing, km_buffer *out, km_error *err) {
    km_buffer_format(out, "<!DOCTYPE html>\n<html><head><title>Links for %s</title></head><body>\n",
                     listing->demand->package.name);
    for (const km_release *file = listing->first; file != NULL; file = file->next) {
        if (km_outline_is_hidden(listing->page, file->item))
            continue;
        km_buffer_add_text(out, "<a");
        for (attribute i = 0; i < ATTRIBUTES; i++)
            write_attribute(listing->page, file->item, i, out);
        km_buffer_format(out, ">%s</a><br>\n", file->name.ptr);
        if (is_too_long(out))
            return km_fail(err, KM_E_UPSTREAM_PROTOCOL,
                           "the page of %s, written as HTML, is over the limit of 64 MiB",
                           listing->demand->package.name);
    }
    km_buffer_add_text(out, "</body></html>\n");
    return KM_OK;
}
