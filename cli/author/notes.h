/* What `learn` tells its user beside the policy. A log can't make it endless. All zeroes is empty. */
#pragma once

#include "base/macros.h"
#include "base/strings.h"

typedef struct {
    km_strings lines;
    size_t unlisted;
} km_notes;

void km_notes_add(km_notes *notes, const char *format, ...) KM_PRINTF(2, 3);
/* To standard error, each after `label`. */
void km_notes_say(const km_notes *notes, const char *label);
void km_notes_drop(km_notes *notes);
