#include "proxy/registry/outline.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/keeper/json_text.h"

typedef struct km_outline_span {
    uint32_t start, value, end; /* `value` follows the colon, or is `start` */
    km_item after;              /* the first that is not inside it */
    km_item source;
    bool takes_name, is_hidden;
} span;

static km_item add_span(km_outline *outline, uint32_t at) {
    if (outline->count == outline->capacity) {
        outline->capacity = KM_MAX(64, 2 * outline->capacity);
        outline->spans = km_resize(outline->spans, outline->capacity, sizeof(span));
    }
    outline->spans[outline->count] = (span){.start = at, .value = at, .end = at};
    return (km_item)outline->count++;
}

static void close_item(km_outline *outline, uint32_t at) {
    if (outline->depth > outline->max_depth || outline->open[outline->depth] == 0)
        return;
    span *item = &outline->spans[outline->open[outline->depth]];
    item->end = at;
    item->after = (km_item)outline->count;
    outline->open[outline->depth] = 0;
}

/* For a byte outside any string. False for a bracket too many. */
static bool take_byte(km_outline *outline, char c, uint32_t at) {
    km_item *open = outline->depth <= outline->max_depth ? &outline->open[outline->depth] : NULL;
    if (c == ',' || c == '}' || c == ']') {
        if (outline->depth == 0)
            return false;
        close_item(outline, at);
        outline->depth -= c != ',';
    } else if (c == ':') {
        if (open != NULL && *open != 0)
            outline->spans[*open].value = at + 1;
    } else if ((uint8_t)c > ' ') {
        if (open != NULL && *open == 0)
            *open = add_span(outline, at);
        outline->depth += c == '{' || c == '[';
        outline->is_in_string = c == '"';
    }
    return true;
}

static bool ends_whole(km_outline *outline) {
    if (outline->depth > 0 || outline->is_in_string || outline->count <= KM_ROOT_ITEM)
        return false;
    close_item(outline, (uint32_t)outline->scanned);
    return km_slice_starts(km_outline_value(outline, KM_ROOT_ITEM), KM_SLICE("{"));
}

KM_RESULT km_outline_scan(km_outline *outline, size_t len, bool *is_done, km_error *err) {
    km_slice text = km_buffer_slice(&outline->text);
    if (outline->count == 0)
        add_span(outline, 0);
    size_t end = outline->scanned + KM_MIN(len, text.len - outline->scanned);
    bool is_sound = true;
    for (size_t at = outline->scanned; at < end && is_sound; at++) {
        char c = text.ptr[at];
        if (outline->is_in_string) {
            outline->is_in_string = outline->is_escaped || c != '"';
            outline->is_escaped = !outline->is_escaped && c == '\\';
        } else {
            is_sound = take_byte(outline, c, (uint32_t)at);
        }
    }
    outline->scanned = end;
    *is_done = end == text.len;
    if (outline->count > KM_OUTLINE_MAX_ITEMS)
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL, "the registry's document has over a million entries");
    if (!is_sound || (*is_done && !ends_whole(outline)))
        return km_fail(err, KM_E_UPSTREAM_PROTOCOL, "the registry's document is not a whole JSON object");
    return KM_OK;
}

size_t km_outline_bytes(const km_outline *outline) {
    return outline->text.capacity + outline->capacity * sizeof(span);
}

void km_outline_drop(km_outline *outline) {
    km_buffer_drop(&outline->text);
    free(outline->spans);
    *outline = (km_outline){0};
}

km_item km_outline_next(const km_outline *outline, km_item parent, km_item previous) {
    km_item next = previous == 0 ? parent + 1 : outline->spans[previous].after;
    return next < outline->spans[parent].after ? next : 0;
}

static km_slice between(const km_outline *outline, uint32_t start, uint32_t end) {
    return km_slice_trim(km_slice_skip(km_slice_take(km_buffer_slice(&outline->text), end), start));
}

static km_slice quoted_name(const km_outline *outline, km_item item) {
    const span *found = &outline->spans[item];
    return between(outline, found->start, found->value - (found->value > found->start));
}

km_slice km_outline_name(const km_outline *outline, km_item item) {
    km_slice rest = km_slice_skip(quoted_name(outline, item), 1);
    return km_slice_take(rest, rest.len - (rest.len > 0));
}

km_item km_outline_member(const km_outline *outline, km_item parent, const char *name) {
    KM_EACH_ITEM(item, outline, parent) {
        if (km_slice_eq(km_outline_name(outline, item), km_slice_of(name)))
            return item;
    }
    return 0;
}

km_slice km_outline_value(const km_outline *outline, km_item item) {
    return between(outline, outline->spans[item].value, outline->spans[item].end);
}

km_slice km_outline_string(const km_outline *outline, km_item item, km_buffer *space) {
    km_slice value = km_outline_value(outline, item);
    km_buffer_clear(space);
    if (value.len >= 2 && value.ptr[0] == '"')
        km_json_text_decode(value, space);
    return km_buffer_slice(space);
}

void km_outline_hide(km_outline *outline, km_item item) {
    outline->spans[item].is_hidden = true;
}

bool km_outline_is_hidden(const km_outline *outline, km_item item) {
    return outline->spans[item].is_hidden;
}

void km_outline_put_value(km_outline *outline, km_item item, km_item source) {
    outline->spans[item].source = source;
}

void km_outline_put_name(km_outline *outline, km_item item, km_item source) {
    outline->spans[item].source = source;
    outline->spans[item].takes_name = true;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the outline */
void km_outline_write(const km_outline *outline, km_item item, km_buffer *out) {
    const span *own = &outline->spans[item];
    item = own->source != 0 ? own->source : item;
    km_slice value = own->takes_name ? quoted_name(outline, item) : km_outline_value(outline, item);
    if (own->takes_name || km_outline_next(outline, item, 0) == 0) {
        km_buffer_add(out, value);
        return;
    }
    bool is_object = km_slice_starts(value, KM_SLICE("{"));
    km_buffer_add_byte(out, is_object ? '{' : '[');
    const char *separator = "";
    KM_EACH_ITEM(child, outline, item) {
        if (outline->spans[child].is_hidden)
            continue;
        km_buffer_add_text(out, separator);
        km_buffer_add(out, between(outline, outline->spans[child].start, outline->spans[child].value));
        km_outline_write(outline, child, out);
        separator = ",";
    }
    km_buffer_add_byte(out, is_object ? '}' : ']');
}
