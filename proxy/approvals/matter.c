#include "proxy/approvals/matter.h"

#include "audit/format.h"
#include "base/control/message.h"
#include "base/memory.h"
#include "proxy/notify_message.h"

enum { MAX_SUMMARY_BYTES = 200, MAX_SCOPE_BYTES = 2000 };

km_matter km_matter_begin(const km_run *run, const char *kind) {
    km_matter matter = {.run = run, .mask = run->mask, .kind = kind, .shown = km_must(json_object())};
    km_matter_narrow(&matter, km_slice_of(kind));
    return matter;
}

json_t *km_matter_masked(const km_matter *matter, km_slice text) {
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    return km_json_from_bytes(km_mask_apply(matter->mask, text, &scratch));
}

void km_matter_show(km_matter *matter, const char *name, km_slice text) {
    json_object_set_new(matter->shown, name, km_matter_masked(matter, text));
}

void km_matter_narrow(km_matter *matter, km_slice part) {
    km_buffer_format(&matter->scope_key, "%zu:", part.len);
    km_buffer_add(&matter->scope_key, part);
}

/* In this order, or the cut could leave part of a key. */
static void mask_and_shorten(const km_mask *mask, km_buffer *text, size_t max_bytes) {
    KM_AUTO(km_buffer_drop) km_buffer scratch = {0};
    km_slice masked = km_mask_apply(mask, km_buffer_slice(text), &scratch);
    km_buffer result = {0};
    km_buffer_add(&result, km_slice_take(masked, max_bytes));
    if (masked.len > max_bytes)
        km_buffer_add_text(&result, KM_CUT_MARK);
    km_buffer_drop(text);
    *text = result;
}

void km_matter_end(km_matter *matter) {
    km_notify_fit(matter->run, km_buffer_slice(&matter->summary), MAX_SUMMARY_BYTES, &matter->posted);
    mask_and_shorten(matter->mask, &matter->summary, MAX_SUMMARY_BYTES);
    mask_and_shorten(matter->mask, &matter->scope, MAX_SCOPE_BYTES);
}

void km_matter_drop(km_matter *matter) {
    json_decref(matter->shown);
    km_buffer_drop(&matter->summary);
    km_buffer_drop(&matter->posted);
    km_buffer_drop(&matter->scope);
    km_buffer_drop(&matter->scope_key);
    *matter = (km_matter){0};
}
