/* The policy's `audit`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KM_DEFAULT_KEEP_BYTES ((uint64_t)4 << 30)

typedef struct {
    const char *sign_path; /* absolute, or NULL */
    const struct km_regex **redact;
    size_t redact_count;
    uint64_t rotate_bytes; /* or 0 */
    uint64_t keep_bytes;
    bool syncs;
} km_audit_settings;
