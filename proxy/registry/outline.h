/* Where the upper members of a JSON document lie, so that some can be left out and the rest kept as written.
 * A package's page may have tens of megabytes: as a tree it would take ten times that, and hold up the loop.
 * Only brackets and quotes are followed. The client is left to find any other flaw. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

enum { KM_OUTLINE_MAX_DEPTH = 4, KM_OUTLINE_MAX_ITEMS = 1 << 20 };

/* A value, with its name if it has one. 0 is none, and has no value or children. */
typedef uint32_t km_item;
enum { KM_ROOT_ITEM = 1 };

/* Set `max_depth`, and leave the rest zero. */
typedef struct {
    km_buffer text; /* under 4 GiB */
    unsigned max_depth;

    struct km_outline_span *spans;
    size_t count, capacity;
    size_t scanned, depth;
    km_item open[KM_OUTLINE_MAX_DEPTH + 1];
    bool is_in_string, is_escaped;
} km_outline;

/* Goes on through at most `len` bytes of the whole text. The others need all of it to have passed. */
KM_RESULT km_outline_scan(km_outline *outline, size_t len, bool *is_done, km_error *err);
size_t km_outline_bytes(const km_outline *outline);
void km_outline_drop(km_outline *outline);

km_item km_outline_next(const km_outline *outline, km_item parent, km_item previous);
#define KM_EACH_ITEM(item, outline, parent)                                                                  \
    for (km_item item = 0; ((item) = km_outline_next(outline, parent, item)) != 0;)
km_item km_outline_member(const km_outline *outline, km_item parent, const char *name);
/* As it is written, without its quotes. */
km_slice km_outline_name(const km_outline *outline, km_item item);
/* As it is written. */
km_slice km_outline_value(const km_outline *outline, km_item item);
/* What a string stands for, kept in `space` until that is next used. Empty for any other value. */
km_slice km_outline_string(const km_outline *outline, km_item item, km_buffer *space);

void km_outline_hide(km_outline *outline, km_item item);
bool km_outline_is_hidden(const km_outline *outline, km_item item);
/* Has the item written with the value, or the name, of `source`, which is not around it. */
void km_outline_put_value(km_outline *outline, km_item item, km_item source);
void km_outline_put_name(km_outline *outline, km_item item, km_item source);
/* Adds the item's value, with those changes. */
void km_outline_write(const km_outline *outline, km_item item, km_buffer *out);
