/* Every pattern searches the original text, so that none can spoil another's match, or match the mark. */
#include "audit/redact.h"

#include <string.h>

#include "base/memory.h"
#include "rules/regex.h"

enum { WORK_PER_PATTERN = 2000000 };

size_t km_redact_budget(const km_audit_settings *settings) {
    return settings->redact_count * WORK_PER_PATTERN;
}

static void hide(void *owner, size_t start, size_t end) {
    km_cover *cover = owner;
    if (km_buffer_len(&cover->is_hidden) == 0) {
        memset(km_buffer_reserve(&cover->is_hidden, cover->text.len), false, cover->text.len);
        km_buffer_commit(&cover->is_hidden, cover->text.len);
    }
    memset(cover->is_hidden.data + start, true, end - start);
}

km_cover km_cover_find(const km_audit_settings *settings, km_slice text, size_t *budget) {
    km_cover cover = {.text = text};
    for (size_t i = 0; i < settings->redact_count && text.len > 0; i++) {
        size_t given = KM_MIN(*budget, (size_t)WORK_PER_PATTERN), left = given;
        km_regex_result result = km_regex_search(settings->redact[i], text, &left, hide, &cover);
        *budget -= given - left;
        if (result == KM_REGEX_GAVE_UP) {
            hide(&cover, 0, text.len);
            break;
        }
    }
    return cover;
}

void km_cover_add(const km_cover *cover, km_slice part, km_buffer *out) {
    if (km_buffer_len(&cover->is_hidden) == 0) {
        km_buffer_add(out, part);
        return;
    }
    const char *is_hidden = km_buffer_slice(&cover->is_hidden).ptr + (part.ptr - cover->text.ptr);
    for (size_t i = 0; i < part.len; i++) {
        if (!is_hidden[i])
            km_buffer_add_byte(out, part.ptr[i]);
        else if (!km_slice_ends(km_buffer_slice(out), KM_SLICE(KM_REDACTED_MARK)))
            km_buffer_add_text(out, KM_REDACTED_MARK);
    }
}

void km_cover_drop(km_cover *cover) {
    km_buffer_drop(&cover->is_hidden);
}

km_slice km_redact(const km_audit_settings *settings, km_slice text, size_t *budget, km_buffer *scratch) {
    if (settings->redact_count == 0)
        return text;
    KM_AUTO(km_cover_drop) km_cover cover = km_cover_find(settings, text, budget);
    if (km_buffer_len(&cover.is_hidden) == 0)
        return text;
    km_buffer_clear(scratch);
    km_cover_add(&cover, text, scratch);
    return km_buffer_slice(scratch);
}
