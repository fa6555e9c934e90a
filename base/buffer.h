/* A growing queue of bytes: added at the back, consumed from the front. All zeroes is an empty one. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

typedef struct {
    char *data;
    size_t start, end, capacity;
    bool is_sensitive; /* set it before adding a key: no byte is then let go of unwiped */
} km_buffer;

static inline size_t km_buffer_len(const km_buffer *buffer) {
    return buffer->end - buffer->start;
}

/* Valid until the buffer changes. */
static inline km_slice km_buffer_slice(const km_buffer *buffer) {
    return km_slice_skip((km_slice){buffer->data, buffer->end}, buffer->start);
}

void km_buffer_grow(km_buffer *buffer, size_t room);

/* Room for `len` more bytes. Fill some of it, then commit those. */
static inline char *km_buffer_reserve(km_buffer *buffer, size_t len) {
    if (buffer->data == NULL || buffer->capacity - buffer->end < len)
        km_buffer_grow(buffer, len);
    return buffer->data + buffer->end;
}

static inline void km_buffer_commit(km_buffer *buffer, size_t len) {
    buffer->end += len;
}

static inline void km_buffer_add(km_buffer *buffer, km_slice bytes) {
    if (bytes.len == 0)
        return;
    memcpy(km_buffer_reserve(buffer, bytes.len), bytes.ptr, bytes.len);
    buffer->end += bytes.len;
}

static inline void km_buffer_add_byte(km_buffer *buffer, char byte) {
    *km_buffer_reserve(buffer, 1) = byte;
    buffer->end++;
}

static inline void km_buffer_add_text(km_buffer *buffer, const char *text) {
    km_buffer_add(buffer, km_slice_of(text));
}

void km_buffer_add_number(km_buffer *buffer, uint64_t number);
void km_buffer_format(km_buffer *buffer, const char *format, ...) KM_PRINTF(2, 3);
/* The content with a NUL after it, valid until the buffer changes. */
const char *km_buffer_text(km_buffer *buffer);

void km_buffer_consume(km_buffer *buffer, size_t len);
/* The same, but the bytes stay where they are, unwiped, until they are written over or the buffer is dropped.
 */
void km_buffer_pass(km_buffer *buffer, size_t len);
/* Keeps only the first `len` bytes. */
void km_buffer_truncate(km_buffer *buffer, size_t len);
/* Empties it and keeps the memory. */
void km_buffer_clear(km_buffer *buffer);
/* Empties it and frees the memory; it can be used again. Also for KM_AUTO. */
void km_buffer_drop(km_buffer *buffer);
