/* --json. A record that keymoat wrote comes out byte for byte, so its hash still holds. */
#include <stdlib.h>

#include "audit/report/view.h"
#include "base/memory.h"
#include "base/text.h"

typedef struct {
    km_view view;
    FILE *out;
    km_buffer line;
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

static void show(km_view *view, const km_event *event) {
    json_view *self = KM_OWNER(view, json_view, view);
    km_buffer_clear(&self->line);
    add_safely(&self->line, event->bytes);
    km_buffer_add_byte(&self->line, '\n');
    fwrite(km_buffer_slice(&self->line).ptr, 1, km_buffer_len(&self->line), self->out);
}

static void finish(km_view *view, const km_coverage *coverage) {
    (void)coverage;
    json_view *self = KM_OWNER(view, json_view, view);
    km_buffer_drop(&self->line);
    free(self);
}

km_view *km_view_json(const km_screen *screen) {
    json_view *self = KM_NEW(json_view);
    *self = (json_view){.view = {.show = show, .finish = finish}, .out = screen->out};
    return &self->view;
}
