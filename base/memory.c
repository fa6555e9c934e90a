#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Noreturn void km_out_of_memory(void) {
    fputs("keymoat: out of memory\n", stderr);
    abort();
}

void *km_must(void *allocated) {
    if (allocated == NULL)
        km_out_of_memory();
    return allocated;
}

void *km_alloc(size_t size) {
    return km_must(calloc(1, KM_MAX(size, 1)));
}

void *km_resize(void *memory, size_t count, size_t size) {
    return km_must(reallocarray(memory, KM_MAX(count, 1), size));
}

char *km_strdup(const char *text) {
    return km_must(strdup(text));
}

char *km_format(const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int len = vasprintf(&text, format, arguments);
    va_end(arguments);
    return km_must(len < 0 ? NULL : text);
}

void km_free_drop(void *pointer_variable) {
    void *memory = NULL;
    memcpy(&memory, pointer_variable, sizeof memory);
    free(memory);
}
