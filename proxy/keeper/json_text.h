/* Finds values in JSON by where they are written, so that one can be replaced and every other byte kept. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

/* The others need text that has passed. An error gives the place, and quotes nothing. */
KM_RESULT km_json_text_check(km_slice text, km_error *err);
/* The value as it is written, with any quotes; empty if there is none. */
km_slice km_json_text_find(km_slice text, km_slice pointer);
/* Moves `rest`, which starts outside a string, past the next string or name. Empty at the end. */
km_slice km_json_text_next_string(km_slice *rest);
/* Adds what a written string stands for. */
void km_json_text_decode(km_slice string, km_buffer *out);
