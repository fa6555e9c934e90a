#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

enum { MIN_CAPACITY = 256 };

static void wipe(const km_buffer *buffer, size_t from, size_t len) {
    if (buffer->is_sensitive && buffer->data != NULL)
        explicit_bzero(buffer->data + from, len);
}

/* Never realloc, which could leave a copy of a key behind. */
void km_buffer_grow(km_buffer *buffer, size_t room) {
    km_slice content = km_buffer_slice(buffer);
    if (room > SIZE_MAX / 4 || content.len > SIZE_MAX / 4)
        km_out_of_memory();
    size_t capacity = KM_MAX(content.len + KM_MAX(room, content.len), MIN_CAPACITY);
    char *data = km_must(malloc(capacity));
    if (content.ptr != NULL)
        memcpy(data, content.ptr, content.len);
    km_buffer_drop(buffer);
    buffer->data = data;
    buffer->end = content.len;
    buffer->capacity = capacity;
}

void km_buffer_add_number(km_buffer *buffer, uint64_t number) {
    km_digits room;
    km_buffer_add(buffer, km_slice_of_number(number, &room));
}

void km_buffer_format(km_buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int len = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (len < 0)
        km_out_of_memory();
    va_start(arguments, format);
    vsnprintf(km_buffer_reserve(buffer, (size_t)len + 1), (size_t)len + 1, format, arguments);
    va_end(arguments);
    km_buffer_commit(buffer, (size_t)len);
}

const char *km_buffer_text(km_buffer *buffer) {
    *km_buffer_reserve(buffer, 1) = '\0';
    return buffer->data + buffer->start;
}

void km_buffer_consume(km_buffer *buffer, size_t len) {
    wipe(buffer, buffer->start, KM_MIN(len, km_buffer_len(buffer)));
    km_buffer_pass(buffer, len);
}

void km_buffer_pass(km_buffer *buffer, size_t len) {
    buffer->start += KM_MIN(len, km_buffer_len(buffer));
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}

void km_buffer_truncate(km_buffer *buffer, size_t len) {
    if (len >= km_buffer_len(buffer))
        return;
    wipe(buffer, buffer->start + len, km_buffer_len(buffer) - len);
    buffer->end = buffer->start + len;
}

void km_buffer_clear(km_buffer *buffer) {
    km_buffer_consume(buffer, km_buffer_len(buffer));
}

void km_buffer_drop(km_buffer *buffer) {
    if (buffer->data == NULL)
        return;
    wipe(buffer, 0, buffer->capacity);
    free(buffer->data);
    *buffer = (km_buffer){.is_sensitive = buffer->is_sensitive};
}
