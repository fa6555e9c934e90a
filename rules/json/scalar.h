/* JSON's strings, numbers and literals, as RFC 8259 spells them and in no other way. */
#pragma once

#include "rules/json/pattern.h"

/* The limit of a key or a number, and how much of a string is compared. */
enum { KM_JSON_WORD_BYTES = 4096 };

typedef struct {
    char exact[KM_JSON_WORD_BYTES + 4], folded[KM_JSON_WORD_BYTES + 4];
} km_json_word_room;

/* How many bytes of `text` are whole characters and escapes of a string's inside. It stops soon after `max`.
 */
size_t km_json_string_span(km_slice text, size_t max);
/* The length of the number, true, false or null that starts `text`; 0 if none does, or it is over the limit.
 */
size_t km_json_bare_len(km_slice text);
/* What a scalar that has passed those stands for; a string comes with its quotes. */
km_json_word km_json_scalar_read(km_slice written, km_json_word_room *room);
