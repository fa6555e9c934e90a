/* Masks what the patterns of `audit.redact` match. */
#pragma once

#include "base/buffer.h"
#include "rules/audit_settings.h"

#define KM_REDACTED_MARK "[redacted]"

/* Returns `text` itself if nothing matches; otherwise a masked copy, made in `scratch`. */
km_slice km_redact(const km_audit_settings *settings, km_slice text, km_buffer *scratch);
