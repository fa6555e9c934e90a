#include "rules/warn/warn.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

struct km_warning {
    km_position at;
    const char *text;
};

void km_warn(km_review *review, km_position at, const char *format, ...) {
    km_error message;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message.reason, sizeof message.reason, format, arguments);
    va_end(arguments);
    struct km_warning warning = {at, km_arena_text(review->arena, km_slice_of(message.reason))};
    KM_APPEND(review->arena, review->warnings, review->count, warning);
}

void *km_noted(const km_index *notes, const void *thing) {
    return km_index_get(notes, (km_slice){(const char *)&thing, sizeof thing});
}

void km_note(km_review *review, km_index *notes, const void *thing, const void *value) {
    const void **key = KM_ARENA_NEW(review->arena, const void *);
    *key = thing;
    km_index_put(notes, review->arena, (km_slice){(const char *)key, sizeof *key}, value);
}

km_host km_any_host_under(km_slice name) {
    km_host host = {0};
    snprintf(host.text, sizeof host.text, "*%s%.*s", name.len > 0 ? "." : "", KM_SLICE_ARGS(name));
    host.len = (uint8_t)strlen(host.text);
    return host;
}

static int compare_warnings(const void *left, const void *right) {
    const struct km_warning *a = left;
    const struct km_warning *b = right;
    if (a->at.file != b->at.file)
        return strcmp(a->at.file->name, b->at.file->name);
    if (a->at.line != b->at.line)
        return a->at.line < b->at.line ? -1 : 1;
    if (a->at.column != b->at.column)
        return a->at.column < b->at.column ? -1 : 1;
    return strcmp(a->text, b->text);
}

void km_find_warnings(km_builder *builder, km_strings *lines) {
    km_review review = {.builder = builder, .arena = &builder->scratch};
    km_warn_of_shadows(&review);
    km_warn_of_secrets(&review);
    for (size_t i = 0; i < builder->all_draft_count; i++) {
        km_warn_of_open_hosts(&review, builder->all_drafts[i]);
        km_warn_of_commands(&review, builder->all_drafts[i]);
    }
    km_strings_drop(lines);
    if (review.count > 0)
        qsort(review.warnings, review.count, sizeof *review.warnings, compare_warnings);
    for (size_t i = 0; i < review.count; i++) {
        const struct km_warning *each = &review.warnings[i];
        /* An alias has one place read several times. */
        if (i == 0 || compare_warnings(each - 1, each) != 0)
            km_strings_adopt(lines, km_format("%s:%u:%u: warning: %s", each->at.file->name, each->at.line,
                                              each->at.column, each->text));
    }
}
