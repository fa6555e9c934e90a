/* Every pattern searches the original text, so that none can spoil another's match, or match the mark. */
#include "audit/redact.h"

#include <string.h>

#include "rules/regex.h"

/* One byte for each of the text's: is it to be hidden? It stays empty until one is. */
typedef struct {
    km_slice text;
    km_buffer is_hidden;
} cover;

static void hide(void *owner, size_t start, size_t end) {
    cover *self = owner;
    if (km_buffer_len(&self->is_hidden) == 0) {
        memset(km_buffer_reserve(&self->is_hidden, self->text.len), false, self->text.len);
        km_buffer_commit(&self->is_hidden, self->text.len);
    }
    memset(self->is_hidden.data + start, true, end - start);
}

static km_slice replace(const cover *self, km_buffer *out) {
    const char *is_hidden = km_buffer_slice(&self->is_hidden).ptr;
    km_buffer_clear(out);
    for (size_t i = 0; i < self->text.len; i++) {
        if (!is_hidden[i])
            km_buffer_add_byte(out, self->text.ptr[i]);
        else if (i == 0 || !is_hidden[i - 1])
            km_buffer_add_text(out, KM_REDACTED_MARK);
    }
    return km_buffer_slice(out);
}

km_slice km_redact(const km_audit_settings *settings, km_slice text, km_buffer *scratch) {
    cover found = {.text = text};
    for (size_t i = 0; i < settings->redact_count && text.len > 0; i++)
        if (km_regex_search(settings->redact[i], text, hide, &found) == KM_REGEX_GAVE_UP)
            hide(&found, 0, text.len);
    km_slice result = km_buffer_len(&found.is_hidden) > 0 ? replace(&found, scratch) : text;
    km_buffer_drop(&found.is_hidden);
    return result;
}
