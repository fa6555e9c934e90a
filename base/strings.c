#include "base/strings.h"

#include <stdlib.h>

#include "base/memory.h"

void km_strings_adopt(km_strings *list, char *text) {
    list->items = km_resize(list->items, list->count + 2, sizeof *list->items);
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void km_strings_add(km_strings *list, km_slice text) {
    km_strings_adopt(list, km_slice_dup(text));
}

bool km_strings_has(const km_strings *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void km_strings_drop(km_strings *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (km_strings){0};
}
