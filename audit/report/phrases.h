/* What a record says, in a line for a person. */
#pragma once

#include "audit/report/ink.h"

/* The columns that a line's verdict and kind take. */
enum { KM_PHRASE_INDENT = 16 };

/* Its verdict, its kind and what happened. */
void km_phrase_add(km_buffer *line, const km_event *event);
/* Only what happened. */
void km_phrase_add_story(km_buffer *line, const km_event *event);
/* Only how a request, fetch or connection ended, to go behind the line that began it. */
void km_phrase_add_ending(km_buffer *line, const km_event *event);
bool km_phrase_is_ending(const km_event *event);
