/* The sandbox chooses much of the text that is masked, and can time the proxy. A search that stopped at the
 * first wrong byte would let it guess a real key a byte at a time. So a rolling hash with a secret multiplier
 * looks for the whole tail of a key at once, and the comparison that follows never stops early. */
#include "audit/mask.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/vault.h"

enum {
    MAX_TAIL = 16, /* the tail, since many keys begin alike */
    ESCAPE_LEN = 3,
    MIN_BUCKET_BITS = 8,
    BUCKETS_PER_KEY = 32, /* nearly every probe should find an empty one */
};

typedef struct masked_key {
    struct masked_key *next;
    char *name;
    uint64_t tail_hash;
    size_t len;
    uint8_t folded[];
} masked_key;

struct km_mask {
    masked_key **buckets;
    unsigned bucket_bits;
    size_t count, vault_bytes;
    size_t shortest; /* of the keys that it has had */
    uint64_t multiplier;
    uint64_t leaving_weight[MAX_TAIL + 1]; /* by tail length; 0 if no key has such a tail */
};

/* Text as it is, or as it reads once %XX is decoded. A key can hold a '%', so both are searched. */
typedef struct {
    km_slice text;
    bool decodes;
} view;

typedef struct {
    size_t start, end;
    const char *name;
} hit;

static size_t bucket_count(const km_mask *mask) {
    return (size_t)1 << mask->bucket_bits;
}

static masked_key **bucket_of(const km_mask *mask, uint64_t hash) {
    return &mask->buckets[(hash * mask->multiplier) >> (64 - mask->bucket_bits)];
}

static void insert(km_mask *mask, masked_key *key) {
    masked_key **bucket = bucket_of(mask, key->tail_hash);
    key->next = *bucket;
    *bucket = key;
}

/* Empties the table into one list. */
static masked_key *take_keys(km_mask *mask) {
    masked_key *all = NULL;
    for (size_t i = 0; i < bucket_count(mask); i++)
        while (mask->buckets[i] != NULL) {
            masked_key *key = mask->buckets[i];
            mask->buckets[i] = key->next;
            key->next = all;
            all = key;
        }
    free(mask->buckets);
    return all;
}

static void make_table(km_mask *mask, unsigned bits, masked_key *keys) {
    mask->bucket_bits = bits;
    mask->buckets = km_alloc(bucket_count(mask) * sizeof(masked_key *));
    while (keys != NULL) {
        masked_key *key = keys;
        keys = key->next;
        insert(mask, key);
    }
}

km_mask *km_mask_new(void) {
    km_mask *mask = KM_NEW(km_mask);
    arc4random_buf(&mask->multiplier, sizeof mask->multiplier);
    mask->multiplier |= 1;
    mask->shortest = SIZE_MAX;
    make_table(mask, MIN_BUCKET_BITS, NULL);
    return mask;
}

static void free_key(masked_key *key) {
    free(key->name);
    km_vault_free(key, sizeof *key + key->len);
}

void km_mask_free(km_mask *mask) {
    if (mask == NULL)
        return;
    for (masked_key *rest = take_keys(mask); rest != NULL;) {
        masked_key *key = rest;
        rest = key->next;
        free_key(key);
    }
    free(mask);
}

void km_mask_add(km_mask *mask, const char *name, km_slice key) {
    if (key.len == 0)
        return;
    masked_key *added = km_vault_alloc(sizeof *added + key.len);
    mask->vault_bytes += km_vault_cost(sizeof *added + key.len);
    added->name = km_strdup(name);
    added->len = key.len;
    mask->shortest = KM_MIN(mask->shortest, key.len);
    for (size_t i = 0; i < key.len; i++)
        added->folded[i] = (uint8_t)km_ascii_lower(key.ptr[i]);

    size_t tail = KM_MIN(key.len, MAX_TAIL);
    mask->leaving_weight[tail] = 1;
    for (size_t i = key.len - tail; i < key.len; i++) {
        added->tail_hash = added->tail_hash * mask->multiplier + added->folded[i];
        mask->leaving_weight[tail] *= mask->multiplier;
    }
    if (++mask->count * BUCKETS_PER_KEY > bucket_count(mask))
        make_table(mask, mask->bucket_bits + 1, take_keys(mask));
    insert(mask, added);
}

void km_mask_remove(km_mask *mask, km_slice key) {
    for (size_t i = 0; i < bucket_count(mask); i++) {
        for (masked_key **link = &mask->buckets[i]; *link != NULL; link = &(*link)->next) {
            masked_key *found = *link;
            if (!km_slice_eq_nocase((km_slice){(const char *)found->folded, found->len}, key))
                continue;
            *link = found->next;
            mask->count--;
            mask->vault_bytes -= km_vault_cost(sizeof *found + found->len);
            free_key(found);
            return;
        }
    }
}

size_t km_mask_vault_bytes(const km_mask *mask) {
    return mask->vault_bytes;
}

/* The byte that a %XX at `at` stands for, or -1. */
static inline int escape_at(view in, size_t at) {
    if (!in.decodes || in.text.ptr[at] != '%' || in.text.len - at < ESCAPE_LEN)
        return -1;
    int high = km_hex_value(in.text.ptr[at + 1]);
    int low = km_hex_value(in.text.ptr[at + 2]);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}

static inline uint8_t read_forward(view in, size_t *at) {
    int escaped = escape_at(in, *at);
    char byte = (char)(escaped < 0 ? in.text.ptr[*at] : escaped);
    *at += escaped < 0 ? 1 : ESCAPE_LEN;
    return (uint8_t)km_ascii_lower(byte);
}

static uint8_t read_backward(view in, size_t *at) {
    *at -= *at >= ESCAPE_LEN && escape_at(in, *at - ESCAPE_LEN) >= 0 ? ESCAPE_LEN : 1;
    size_t cursor = *at;
    return read_forward(in, &cursor);
}

static void note_if_key_ends_at(view in, size_t end, const masked_key *key, km_buffer *hits) {
    hit found = {end, end, key->name};
    size_t left = key->len;
    unsigned difference = 0;
    while (left > 0 && found.start > 0)
        difference |= read_backward(in, &found.start) ^ key->folded[--left];
    if (left == 0 && difference == 0)
        km_buffer_add(hits, (km_slice){(const char *)&found, sizeof found});
}

static void search_tails(const km_mask *mask, view in, size_t tail, km_buffer *hits) {
    uint8_t recent[MAX_TAIL] = {0};
    uint64_t hash = 0;
    for (size_t at = 0, count = 0; at < in.text.len; count++) {
        uint8_t byte = read_forward(in, &at);
        hash =
            hash * mask->multiplier + (byte - recent[(count - tail) % MAX_TAIL] * mask->leaving_weight[tail]);
        recent[count % MAX_TAIL] = byte;
        for (const masked_key *key = *bucket_of(mask, hash); key != NULL; key = key->next)
            if (key->tail_hash == hash)
                note_if_key_ends_at(in, at, key, hits);
    }
}

static void search(const km_mask *mask, view in, km_buffer *hits) {
    for (size_t tail = 1; tail <= KM_MIN(in.text.len, MAX_TAIL); tail++)
        if (mask->leaving_weight[tail] != 0)
            search_tails(mask, in, tail, hits);
}

static int leftmost_then_longest(const void *left, const void *right) {
    const hit *a = left;
    const hit *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return strcmp(a->name, b->name);
}

/* A key inside another gets no name of its own. Keys that overlap in part are both named. */
static void replace(km_slice text, hit *hits, size_t count, km_buffer *out) {
    qsort(hits, count, sizeof *hits, leftmost_then_longest);
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        if (hits[i].end <= done)
            continue;
        km_buffer_add(out, km_slice_skip(km_slice_take(text, hits[i].start), done));
        km_buffer_add_byte(out, '[');
        km_buffer_add_text(out, hits[i].name);
        km_buffer_add_byte(out, ']');
        done = hits[i].end;
    }
    km_buffer_add(out, km_slice_skip(text, done));
}

km_slice km_mask_apply(const km_mask *mask, km_slice text, km_buffer *scratch) {
    if (text.len < mask->shortest)
        return text;
    km_buffer hits = {0};
    search(mask, (view){text, false}, &hits);
    if (km_slice_has(text, '%'))
        search(mask, (view){text, true}, &hits);
    if (hits.data == NULL)
        return text;
    km_buffer_clear(scratch);
    replace(text, (hit *)(void *)hits.data, km_buffer_len(&hits) / sizeof(hit), scratch);
    km_buffer_drop(&hits);
    return km_buffer_slice(scratch);
}
