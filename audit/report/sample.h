/* Keeps what fits of a stream of texts. Each text is of a sort, and room is taken from whichever sort has the
 * most for its weight, so a flood of one sort can't push out another. A sort keeps its earliest and latest.
 */
#pragma once

#include "base/buffer.h"

enum { KM_SAMPLE_MAX_SORTS = 96, KM_SORT_NAME_BYTES = 64 };

typedef struct km_sample_item km_sample_item;

typedef struct {
    char name[KM_SORT_NAME_BYTES];
    size_t name_len; /* 0 for those of its weight that found no room for a sort of their own */
    unsigned weight;
    uint64_t offered;
    size_t kept, bytes;
    km_sample_item **items;
} km_sort;

/* Set `max_bytes`, and zero the rest. */
typedef struct {
    size_t max_bytes, bytes, kept;
    uint64_t offered;
    km_sort *sorts;
    size_t sort_count;
} km_sample;

/* `weight` is above 0, and one of a few. Copies the text. `place` orders the texts in the end. */
void km_sample_offer(km_sample *sample, km_slice sort, unsigned weight, uint64_t place, km_slice text);
/* Adds the texts that were kept. */
void km_sample_add_kept(km_buffer *out, const km_sample *sample);
/* Adds HTML that says how many of each sort were left out, if any were. */
void km_sample_add_omissions(km_buffer *out, const km_sample *sample, const char *nouns);
void km_sample_drop(km_sample *sample);
