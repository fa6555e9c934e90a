/* Keeps outside text as text: in JSON, and on a terminal. */
#pragma once

#include "base/buffer.h"

bool km_text_is_utf8(km_slice text);
/* The length of the UTF-8 character that starts `text`, which is not empty, or 0 if none does. */
size_t km_text_decode(km_slice text, uint32_t *character);
/* Does a terminal or an editor show it, and do nothing else? */
bool km_character_is_visible(uint32_t character);

/* Adds the inside of a JSON string. Control and direction-changing characters become \u escapes, so the
 * result is also safe on a terminal; a byte that is not UTF-8 becomes the four characters \xNN. */
void km_text_escape_json(km_buffer *out, km_slice text);
/* The same, between quotes. */
void km_text_add_json(km_buffer *out, km_slice text);
/* Adds one line's worth of text, with the bytes of those same characters, and of invisible ones, written as
 * \xNN. */
void km_text_add_printable(km_buffer *out, km_slice text);
/* Adds it as one word of a shell's, quoted if need be. It is printable, and no other text reads the same. */
void km_text_add_word(km_buffer *out, km_slice text);

void km_text_add_hex(km_buffer *out, km_slice bytes);
/* 0 to 15, or -1 for anything but a hex digit. */
int km_hex_value(char digit);

/* Writes "keymoat: ", the message made printable and a newline to standard error. */
void km_say(const char *format, ...) KM_PRINTF(1, 2);
