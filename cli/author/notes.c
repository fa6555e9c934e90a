#include "cli/author/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

enum { MAX_LINES = 200, MAX_LINE_BYTES = 1024 };

void km_notes_add(km_notes *notes, const char *format, ...) {
    if (notes->lines.count == MAX_LINES) {
        notes->unlisted++;
        return;
    }
    char line[MAX_LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (!km_strings_has(&notes->lines, line))
        km_strings_add(&notes->lines, km_slice_of(line));
}

void km_notes_say(const km_notes *notes, const char *label) {
    for (size_t i = 0; i < notes->lines.count; i++)
        km_say("%s: %s", label, notes->lines.items[i]);
    if (notes->unlisted > 0)
        km_say("%s: %zu more", label, notes->unlisted);
}

void km_notes_drop(km_notes *notes) {
    km_strings_drop(&notes->lines);
}
