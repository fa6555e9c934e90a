/* The search looks at 16 bytes of the text every so often, and asks a table whether they are part of some
 * needle's end. It steps over as much as no such end could hide in. */
#include "proxy/scrub/needles.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/vault.h"
#include "proxy/secrets/base64.h"

enum {
    GRAM = 16,
    /* Only a key's end is in the table: its start may be known, as a JWT's is, and from known bytes an
     * attacker could feel the way on, one at a time. */
    MAX_END = 43,
    MIN_BASE64 = 6, /* fewer characters than this would be met by chance */
    /* Base64 with every character escaped twice stays within these. */
    MAX_GROWTH = 12,
    EDGE_BYTES = 64,
    SIEVE_BITS_PER_GRAM = 256,
    BLOCK_BYTES = 32,
};

typedef struct {
    uint64_t hash;
    uint32_t needle, offset;
} gram;

typedef struct {
    km_needle needle;
    size_t end_len; /* 0 if it is too short for the table */
} entry;

struct km_needles {
    entry *entries;
    size_t count, short_count;
    size_t shortest, longest_key, stride;
    bool has_unusual_key, changes_length;
    uint64_t salt[2];
    gram *grams; /* in the order of their hashes */
    size_t gram_count;
    uint64_t *sieve; /* a bit for the top of each hash */
    unsigned sieve_shift;
};

/* 1 for a letter, a digit or one of -./_~+=%\ and otherwise 0. As a sum it has no branch, so the compiler
 * tests many bytes at once. */
static inline uint8_t is_usual(char byte) {
    uint8_t code = (uint8_t)byte;
    return (uint8_t)(((uint8_t)((code | 0x20) - 'a') < 26) + ((uint8_t)(code - '-') <= '9' - '-') +
                     (code == '_') + (code == '~') + (code == '+') + (code == '=') + (code == '%') +
                     (code == '\\'));
}

static bool is_usual_block(const char *bytes) {
    uint8_t count = 0;
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        count += is_usual(bytes[i]);
    return count == BLOCK_BYTES;
}

km_needles *km_needles_new(void) {
    km_needles *needles = KM_NEW(km_needles);
    needles->shortest = needles->stride = SIZE_MAX;
    return needles;
}

/* `known` counts the bytes at its start that anybody could guess. */
static void add_needle(km_needles *needles, km_needle needle, size_t known) {
    size_t len = needle.text.len;
    size_t end_len = len < GRAM ? 0 : KM_MAX(KM_MIN(len - KM_MIN(known, len), MAX_END), GRAM);
    needle.text = km_vault_copy(needle.text);
    needles->entries = km_resize(needles->entries, needles->count + 1, sizeof(entry));
    needles->entries[needles->count++] = (entry){needle, end_len};
    needles->shortest = KM_MIN(needles->shortest, len);
    needles->short_count += end_len == 0;
    if (end_len > 0) {
        needles->stride = KM_MIN(needles->stride, end_len - GRAM + 1);
        needles->gram_count += end_len - GRAM + 1;
    }
}

/* Adds it again with some characters in the place of others, if it has any of those. */
static void add_variant(km_needles *needles, km_needle needle, size_t known, const char *from,
                        const char *to) {
    KM_AUTO(km_buffer_drop) km_buffer text = {.is_sensitive = true};
    for (size_t i = 0; i < needle.text.len; i++) {
        const char *at = strchr(from, needle.text.ptr[i]);
        km_buffer_add_byte(&text, (char)(at != NULL ? to[at - from] : needle.text.ptr[i]));
    }
    if (km_slice_eq(km_buffer_slice(&text), needle.text))
        return;
    needle.text = km_buffer_slice(&text);
    needle.is_url_safe = needle.alignment != KM_NOT_BASE64;
    add_needle(needles, needle, known);
}

static void add_base64(km_needles *needles, km_needle plain, size_t known, size_t alignment) {
    KM_AUTO(km_buffer_drop) km_buffer bytes = {.is_sensitive = true};
    KM_AUTO(km_buffer_drop) km_buffer text = {.is_sensitive = true};
    km_buffer_add(&bytes, km_slice_take(KM_SLICE("\0\0"), alignment));
    km_buffer_add(&bytes, plain.text);
    km_base64_encode(km_buffer_slice(&bytes), &text);
    km_needle needle = plain;
    needle.alignment = (int)alignment;
    needle.text = km_slice_skip(km_slice_take(km_buffer_slice(&text), km_buffer_len(&bytes) * 8 / 6),
                                (alignment * 8 + 5) / 6);
    if (needle.text.len < MIN_BASE64)
        return;
    add_needle(needles, needle, known * 8 / 6);
    add_variant(needles, needle, known * 8 / 6, "+/", "-_");
}

void km_needles_add(km_needles *needles, const char *name, const km_secret *real, km_slice fake) {
    KM_AUTO(km_buffer_drop) km_buffer bytes = {0};
    km_secret_emit(real, &bytes);
    km_slice key = km_buffer_slice(&bytes);
    size_t known = strlen(km_secret_describe(real).prefix);
    km_needle plain = {
        .text = key, .name = name, .fake = fake, .key_len = key.len, .alignment = KM_NOT_BASE64};
    add_needle(needles, plain, known);
    add_variant(needles, plain, known, " ", "+"); /* as forms have it */
    for (size_t alignment = 0; alignment < 3; alignment++)
        add_base64(needles, plain, known, alignment);

    needles->longest_key = KM_MAX(needles->longest_key, key.len);
    needles->changes_length |= fake.len != key.len;
    for (size_t i = 0; i < key.len; i++) {
        needles->has_unusual_key |= !is_usual(key.ptr[i]);
        needles->changes_length |= !is_usual(key.ptr[i]) || key.ptr[i] == '/' || key.ptr[i] == '\\';
    }
}

/* Salted, so that which texts pass the sieve by chance says nothing of the keys. */
static uint64_t hash_at(const km_needles *needles, const char *bytes) {
    uint64_t words[2];
    memcpy(words, bytes, sizeof words);
    __uint128_t product = (__uint128_t)(words[0] ^ needles->salt[0]) * (words[1] ^ needles->salt[1]);
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static int compare_grams(const void *first, const void *second) {
    const gram *a = first;
    const gram *b = second;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

void km_needles_seal(km_needles *needles) {
    if (RAND_bytes((unsigned char *)needles->salt, sizeof needles->salt) != 1)
        km_out_of_memory();
    unsigned sieve_log = 12;
    while (((size_t)1 << sieve_log) < needles->gram_count * SIEVE_BITS_PER_GRAM)
        sieve_log++;
    needles->sieve_shift = 64 - sieve_log;
    needles->sieve = km_alloc(((size_t)1 << sieve_log) / 8);
    gram *next = needles->grams = km_resize(NULL, needles->gram_count + 1, sizeof(gram));
    for (size_t i = 0; i < needles->count; i++) {
        km_slice text = needles->entries[i].needle.text;
        for (size_t offset = text.len - needles->entries[i].end_len; offset + GRAM <= text.len; offset++) {
            *next = (gram){hash_at(needles, text.ptr + offset), (uint32_t)i, (uint32_t)offset};
            uint64_t bit = next++->hash >> needles->sieve_shift;
            needles->sieve[bit / 64] |= UINT64_C(1) << bit % 64;
        }
    }
    qsort(needles->grams, needles->gram_count, sizeof(gram), compare_grams);
}

void km_needles_free(km_needles *needles) {
    if (needles == NULL)
        return;
    for (size_t i = 0; i < needles->count; i++)
        km_vault_release(needles->entries[i].needle.text);
    free(needles->entries);
    free(needles->grams);
    free(needles->sieve);
    free(needles);
}

typedef struct {
    km_slice text;
    km_needle_found_fn *on_found;
    void *owner;
} search;

static void try_at(const search *self, const km_needle *needle, size_t start) {
    if (needle->text.len <= self->text.len - start &&
        CRYPTO_memcmp(self->text.ptr + start, needle->text.ptr, needle->text.len) == 0)
        self->on_found(self->owner, needle, start);
}

static void try_grams(const km_needles *needles, const search *self, size_t at, uint64_t hash) {
    const gram *found =
        bsearch(&(gram){.hash = hash}, needles->grams, needles->gram_count, sizeof(gram), compare_grams);
    while (found != NULL && found > needles->grams && found[-1].hash == hash)
        found--;
    for (; found != NULL && found < needles->grams + needles->gram_count && found->hash == hash; found++)
        if (found->offset <= at)
            try_at(self, &needles->entries[found->needle].needle, at - found->offset);
}

/* By its first eight bytes at once, or all of them, so that a near miss takes no longer than a far one. */
static void search_short(const search *self, const km_needle *needle) {
    uint64_t start = 0;
    uint64_t mask = 0;
    memcpy(&start, needle->text.ptr, KM_MIN(needle->text.len, sizeof start));
    memset(&mask, 0xff, KM_MIN(needle->text.len, sizeof mask));
    size_t at = 0;
    for (uint64_t word = 0; at + sizeof word <= self->text.len; at++) {
        memcpy(&word, self->text.ptr + at, sizeof word);
        if ((word & mask) == start)
            try_at(self, needle, at);
    }
    for (; at < self->text.len; at++)
        try_at(self, needle, at);
}

/* Moves `*at` on to the next gram that passes the sieve. It calls nothing, so all that it needs stays in
 * registers. */
static bool sift(const km_needles *needles, km_slice text, size_t *at) {
    for (size_t next = *at; next + GRAM <= text.len; next += needles->stride) {
        uint64_t bit = hash_at(needles, text.ptr + next) >> needles->sieve_shift;
        if ((needles->sieve[bit / 64] >> bit % 64 & 1) != 0) {
            *at = next;
            return true;
        }
    }
    return false;
}

void km_needles_search(const km_needles *needles, km_slice text, km_needle_found_fn *on_found, void *owner) {
    search self = {text, on_found, owner};
    for (size_t at = 0; needles->gram_count > 0 && sift(needles, text, &at); at += needles->stride)
        try_grams(needles, &self, at, hash_at(needles, text.ptr + at));
    for (size_t i = 0; needles->short_count > 0 && i < needles->count; i++)
        if (needles->entries[i].end_len == 0)
            search_short(&self, &needles->entries[i].needle);
}

size_t km_needles_shortest(const km_needles *needles) {
    return needles->shortest;
}

size_t km_needles_reach(const km_needles *needles) {
    return needles->longest_key * MAX_GROWTH + EDGE_BYTES;
}

/* No key has a control character, so the line end that closes an event always ends the doubt. A cut within
 * a row of backslashes must not change which of them begin an escape. */
size_t km_needles_doubtful_tail(const km_needles *needles, km_slice text) {
    size_t bound = KM_MIN(km_needles_reach(needles), text.len);
    size_t tail = 0;
    while (tail + BLOCK_BYTES <= bound && is_usual_block(text.ptr + text.len - tail - BLOCK_BYTES))
        tail += BLOCK_BYTES;
    for (; tail < bound; tail++) {
        char byte = text.ptr[text.len - tail - 1];
        if (needles->has_unusual_key ? (uint8_t)byte < ' ' : !is_usual(byte))
            return tail;
    }
    size_t backslashes = 0;
    while (tail + backslashes < text.len && text.ptr[text.len - tail - backslashes - 1] == '\\')
        backslashes++;
    return tail + backslashes % 4;
}

bool km_needles_keep_length(const km_needles *needles) {
    return !needles->changes_length;
}
