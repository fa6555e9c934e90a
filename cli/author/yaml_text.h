/* Keeps outside text as text in a YAML file. */
#pragma once

#include "base/buffer.h"

/* Adds one scalar on one line, fit for a key or a value, in block or flow style: bare if every YAML reader
 * takes it for this text, else quoted. YAML has no way to write a byte that is not UTF-8, so one becomes the
 * four characters \xNN; ask km_text_is_utf8 first where that matters. */
void km_yaml_add_scalar(km_buffer *out, km_slice text);
/* The same, always quoted. It is also a JSON string, unless it holds an invisible character past U+FFFF. */
void km_yaml_add_quoted(km_buffer *out, km_slice text);
/* Adds "# " and the text, made printable on one line, without a newline. */
void km_yaml_add_comment(km_buffer *out, km_slice text);
