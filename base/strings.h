/* A list of owned strings. All zeroes is an empty one. */
#pragma once

#include "base/slice.h"

typedef struct {
    char **items; /* NULL while empty; otherwise NULL-terminated, as execve wants */
    size_t count;
} km_strings;

void km_strings_add(km_strings *list, km_slice text);
/* Adds a string from malloc, which the list then owns. */
void km_strings_adopt(km_strings *list, char *text);
bool km_strings_has(const km_strings *list, const char *text);
void km_strings_drop(km_strings *list);
