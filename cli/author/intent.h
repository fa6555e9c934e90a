/* An intent: English in Markdown or plain text, cut into the sentences that a model cites by number. So a
 * rule's quotation is never the model's own wording. */
#pragma once

#include "base/status.h"
#include "rules/arena.h"

#define KM_INTENT_MAX_BYTES KM_KIB(128)

typedef struct {
    const char *text; /* on one line, without a list's or a heading's marks */
    size_t number;    /* from 1 */
    unsigned line;
    bool is_heading;
} km_sentence;

typedef struct {
    km_arena arena;
    const km_sentence *sentences;
    size_t count;
} km_intent;

/* `saved` is UTF-8, or UTF-16 with a byte order mark. */
KM_RESULT km_intent_parse(km_slice saved, km_intent *out, km_error *err);
void km_intent_drop(km_intent *intent);
