#include "proxy/scrub/edits.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/scrub/escapes.h"

typedef struct {
    km_edits *edits;
    km_slice text;
} finder;

void km_edits_drop(km_edits *edits) {
    free(edits->items);
    km_buffer_drop(&edits->texts);
    *edits = (km_edits){0};
}

static km_slice part_of(km_slice text, km_span span) {
    return km_slice_skip(km_slice_take(text, span.end), span.start);
}

km_slice km_edits_replacement(const km_edits *edits, const km_edit *edit) {
    return part_of(km_buffer_slice(&edits->texts), edit->replacement);
}

/* Its replacement is what `texts` has gained since it was `text_start` long. */
static void add(km_edits *edits, km_span span, size_t text_start, const char *name) {
    if (edits->count == edits->capacity) {
        edits->capacity = 2 * edits->capacity + 4;
        edits->items = km_resize(edits->items, edits->capacity, sizeof(km_edit));
    }
    edits->items[edits->count++] = (km_edit){span, {text_start, km_buffer_len(&edits->texts)}, name};
}

static void on_found(void *owner, const km_needle *needle, size_t start) {
    const finder *self = owner;
    km_buffer *texts = &self->edits->texts;
    size_t text_start = km_buffer_len(texts);
    km_span span = {start, start + needle->text.len};
    if (needle->alignment == KM_NOT_BASE64)
        km_buffer_add(texts, needle->fake);
    else
        span = km_splice_base64(needle, self->text, start, texts);
    add(self->edits, span, text_start, needle->name);
}

static int first_and_longest_first(const void *first, const void *second) {
    const km_edit *a = first;
    const km_edit *b = second;
    if (a->span.start != b->span.start)
        return a->span.start < b->span.start ? -1 : 1;
    if (a->span.end != b->span.end)
        return a->span.end > b->span.end ? -1 : 1;
    return a->replacement.start < b->replacement.start ? -1 : 1;
}

/* The same key is found once under each layer. Where two truly overlap, the second gives way. */
static void put_in_order(km_edits *edits) {
    if (edits->count < 2)
        return;
    qsort(edits->items, edits->count, sizeof(km_edit), first_and_longest_first);
    size_t kept = 1;
    for (size_t i = 1; i < edits->count; i++) {
        km_edit edit = edits->items[i];
        size_t covered = edits->items[kept - 1].span.end;
        if (edit.span.end <= covered)
            continue;
        size_t overlap = covered > edit.span.start ? covered - edit.span.start : 0;
        edit.span.start += overlap;
        edit.replacement.start = KM_MIN(edit.replacement.start + overlap, edit.replacement.end);
        edits->items[kept++] = edit;
    }
    edits->count = kept;
}

/* Carries edits of an unescaped text over to the text itself. */
static void lift(const km_edits *inner, km_escape kind, km_slice text, bool keeps_length, km_edits *edits) {
    km_escape_cursor cursor = {0};
    for (const km_edit *edit = inner->items; edit != NULL && edit < inner->items + inner->count; edit++) {
        km_span span = {km_escape_seek(kind, text, &cursor, edit->span.start), 0};
        span.end = km_escape_seek(kind, text, &cursor, edit->span.end);
        size_t text_start = km_buffer_len(&edits->texts);
        size_t len = span.end - span.start;
        if (len == edit->span.end - edit->span.start)
            km_buffer_add(&edits->texts, km_edits_replacement(inner, edit));
        else
            km_escape_to_length(kind, km_edits_replacement(inner, edit), keeps_length ? len : 0,
                                &edits->texts);
        add(edits, span, text_start, edit->name);
    }
}

typedef km_edits layer_fn(const km_needles *needles, km_slice text);

static km_edits find_plainly(const km_needles *needles, km_slice text) {
    km_edits edits = {0};
    km_needles_search(needles, text, on_found, &(finder){&edits, text});
    put_in_order(&edits);
    return edits;
}

static km_edits find_above(layer_fn *below, const km_needles *needles, km_slice text, bool keeps_length) {
    km_edits edits = find_plainly(needles, text);
    for (km_escape kind = 0; kind < KM_ESCAPE_COUNT; kind++) {
        KM_AUTO(km_buffer_drop) km_buffer plain = {.is_sensitive = true};
        if (!km_unescape(kind, text, &plain))
            continue;
        KM_AUTO(km_edits_drop) km_edits inner = below(needles, km_buffer_slice(&plain));
        lift(&inner, kind, text, keeps_length, &edits);
    }
    put_in_order(&edits);
    return edits;
}

static km_edits find_under_one_layer(const km_needles *needles, km_slice text) {
    return find_above(find_plainly, needles, text, false);
}

km_edits km_edits_find(const km_needles *needles, km_slice text, bool keeps_length) {
    if (text.len < km_needles_shortest(needles))
        return (km_edits){0};
    return find_above(find_under_one_layer, needles, text, keeps_length);
}
