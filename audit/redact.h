/* Masks what the patterns of `audit.redact` match. */
#pragma once

#include "base/buffer.h"
#include "rules/audit_settings.h"

#define KM_REDACTED_MARK "[redacted]"

/* A text, and which of its bytes are to be hidden. With only `text` set, none is. */
typedef struct {
    km_slice text;
    km_buffer is_hidden; /* one byte for each of the text's, or empty */
} km_cover;

/* The work that searching one field may take, however many items it has. */
size_t km_redact_budget(const km_audit_settings *settings);
/* Takes its work from `budget`. A text that can't be searched within that is hidden whole. */
km_cover km_cover_find(const km_audit_settings *settings, km_slice text, size_t *budget);
/* Adds `part`, which lies within the text, with a mark in place of what is hidden. */
void km_cover_add(const km_cover *cover, km_slice part, km_buffer *out);
void km_cover_drop(km_cover *cover);

/* Returns `text` itself if nothing matches; otherwise a masked copy, made in `scratch`. */
km_slice km_redact(const km_audit_settings *settings, km_slice text, size_t *budget, km_buffer *scratch);
