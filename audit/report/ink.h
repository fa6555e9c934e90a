/* Text for a person: colours, amounts, and outside text that stays within its bounds. */
#pragma once

#include "audit/report/view.h"

typedef enum {
    KM_INK_PLAIN,
    KM_INK_DIM,
    KM_INK_BOLD,
    KM_INK_GOOD,
    KM_INK_WARY,
    KM_INK_BAD,
    KM_INK_ALARM,
    KM_INK_KEY
} km_ink;

/* What follows has this colour. Only this puts an escape into a line; km_ink_print takes it out if need be.
 */
void km_ink_use(km_buffer *line, km_ink ink);
/* Moves `rest` past a change of colour, which it puts in `ink`; or else past the text up to the next one,
 * which it returns. */
km_slice km_ink_cut(km_slice *rest, km_ink *ink);
/* keymoat's own words. */
void km_ink_add(km_buffer *line, km_ink ink, const char *words);
/* Outside text as one word, in quotes if it has a blank or anything unprintable. A long one is cut, and says
 * so. */
void km_ink_add_word(km_buffer *line, km_slice text);
/* Outside text that is a sentence, likewise cut. It is last on its line, so it can't pass for another part.
 */
void km_ink_add_prose(km_buffer *line, km_slice text);

void km_ink_add_count(km_buffer *line, uint64_t count);                  /* 1,234 */
void km_ink_add_many(km_buffer *line, uint64_t count, const char *noun); /* 1 run, 2 runs */
void km_ink_add_size(km_buffer *line, uint64_t bytes);
void km_ink_add_duration(km_buffer *line, uint64_t ms);
void km_ink_add_instant(km_buffer *line, uint64_t unix_ms); /* to the second */
/* FIRST to LAST UTC. */
void km_ink_add_span(km_buffer *line, uint64_t first_ms, uint64_t last_ms);

/* How many columns it may take at most. */
size_t km_ink_width(km_slice line);
/* Writes a line. What doesn't fit the screen, or follows a newline, goes on at column `indent`: were the
 * terminal left to wrap it, padded text could pass for a line of its own. */
void km_ink_print(const km_screen *screen, km_slice line, size_t indent);
