/* --json and --format ocsf: a line of JSON for each record. */
#include <stdlib.h>

#include "audit/report/ocsf.h"
#include "audit/report/view.h"
#include "base/memory.h"
#include "base/text.h"

typedef struct {
    km_view view;
    FILE *out;
    km_buffer line;
    km_hasher hasher;
} json_view;

static bool is_printable_ascii(char byte) {
    return byte >= ' ' && byte <= '~';
}

/* The line is valid JSON: a byte below the space lies between tokens, and one above '~' within a string. */
static void add_safely(km_buffer *out, km_slice line) {
    while (line.len > 0) {
        size_t plain = 0, end = 0;
        while (plain < line.len && is_printable_ascii(line.ptr[plain]))
            plain++;
        for (end = plain; end < line.len && (uint8_t)line.ptr[end] > '~';)
            end++;
        km_buffer_add(out, km_slice_take(line, plain));
        km_text_escape_json(out, km_slice_skip(km_slice_take(line, end), plain));
        line = km_slice_skip(line, end > plain ? end : plain + 1);
    }
}

static void print(json_view *self, km_slice json) {
    km_buffer_clear(&self->line);
    add_safely(&self->line, json);
    km_buffer_add_byte(&self->line, '\n');
    fwrite(km_buffer_slice(&self->line).ptr, 1, km_buffer_len(&self->line), self->out);
}

/* A record that keymoat wrote comes out byte for byte, so its hash still holds. */
static void show_as_is(km_view *view, const km_event *event) {
    print(KM_OWNER(view, json_view, view), event->bytes);
}

static void show_as_ocsf(km_view *view, const km_event *event) {
    json_view *self = KM_OWNER(view, json_view, view);
    json_t *mapped = km_ocsf_event(event, &self->hasher);
    KM_AUTO(km_free_drop) char *text = km_must(json_dumps(mapped, JSON_COMPACT));
    print(self, km_slice_of(text));
    json_decref(mapped);
}

static void finish(km_view *view, const km_coverage *coverage) {
    (void)coverage;
    json_view *self = KM_OWNER(view, json_view, view);
    km_buffer_drop(&self->line);
    km_hasher_drop(&self->hasher);
    free(self);
}

km_view *km_view_json(const km_screen *screen) {
    json_view *self = KM_NEW(json_view);
    *self = (json_view){.view = {.show = show_as_is, .finish = finish}, .out = screen->out};
    return &self->view;
}

km_view *km_view_ocsf(const km_screen *screen) {
    json_view *self = KM_NEW(json_view);
    *self = (json_view){
        .view = {.show = show_as_ocsf, .finish = finish}, .out = screen->out, .hasher = km_hasher_make()};
    return &self->view;
}
