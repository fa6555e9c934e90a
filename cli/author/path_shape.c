#include "cli/author/path_shape.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ALPHANUMERICS DIGITS CAPITALS "abcdefghijklmnopqrstuvwxyz"

enum {
    ESCAPE_LEN = 3,
    SHORTEST_NUMBER = 4,
    SHORTEST_HASH = 7,
    SHORTEST_TOKEN = 16,
    UUID_LEN = 36,
    SHARD_LEN = 2
};

/* How many of its first bytes are among `bytes`. */
static size_t span(km_slice text, const char *bytes) {
    size_t len = 0;
    while (len < text.len && km_slice_has(km_slice_of(bytes), text.ptr[len]))
        len++;
    return len;
}

static bool starts_escape(km_slice rest) {
    return rest.ptr[0] == '%' && span(km_slice_take(km_slice_skip(rest, 1), 2), HEX_DIGITS) == 2;
}

void km_shape_add_literal(km_buffer *out, km_slice path) {
    for (; path.len > 0; path = km_slice_skip(path, 1))
        if (starts_escape(path) || span(km_slice_take(path, 1), ALPHANUMERICS "/-._~!$&'()+,;=:@[]") == 1)
            km_buffer_add_byte(out, path.ptr[0]);
        else
            km_buffer_format(out, "%%%02X", (uint8_t)path.ptr[0]);
}

static bool starts_uuid(km_slice rest) {
    static const size_t groups[] = {8, 4, 4, 4, 12};
    rest = km_slice_take(rest, UUID_LEN);
    for (size_t i = 0; i < KM_COUNT(groups); i++) {
        km_slice group = km_slice_cut(&rest, '-');
        if (group.len != groups[i] || span(group, HEX_DIGITS) != group.len)
            return false;
    }
    return true;
}

/* Numbers with dots between them, and what clings to the last, as in 1.0rc1. */
static size_t version_len(km_slice rest) {
    size_t first = span(rest, DIGITS);
    size_t len = first;
    while (len > 0 && len < rest.len && rest.ptr[len] == '.' &&
           span(km_slice_skip(rest, len + 1), DIGITS) > 0)
        len += 1 + span(km_slice_skip(rest, len + 1), DIGITS);
    return len > first ? len + span(km_slice_skip(rest, len), ALPHANUMERICS) : 0;
}

/* The log has [NAME] in the place of a key. */
static size_t mask_len(km_slice rest) {
    size_t name_len = span(km_slice_skip(rest, 1), CAPITALS DIGITS "_");
    bool is_mask = rest.ptr[0] == '[' && name_len > 0 && span(km_slice_skip(rest, 1 + name_len), "]") > 0;
    return is_mask ? name_len + 2 : 0;
}

/* A short number counts only as a name by itself: that in "v2" or "oauth-2" is part of the name. */
static bool is_id(km_slice word, bool stands_alone) {
    size_t digits = 0;
    for (size_t i = 0; i < word.len; i++)
        digits += word.ptr[i] >= '0' && word.ptr[i] <= '9';
    if (digits == word.len)
        return word.len >= (stands_alone ? 1 : SHORTEST_NUMBER);
    return span(word, HEX_DIGITS) == word.len ? digits > 0 && word.len >= SHORTEST_HASH
                                              : digits > 1 && word.len >= SHORTEST_TOKEN;
}

static size_t variable_len(km_slice rest, bool is_first) {
    km_slice word = km_slice_take(rest, span(rest, ALPHANUMERICS));
    if (starts_uuid(rest))
        return UUID_LEN;
    if (version_len(rest) > 0)
        return version_len(rest);
    if (is_id(word, is_first && (word.len == rest.len || rest.ptr[word.len] == '.')))
        return word.len;
    return mask_len(rest);
}

static size_t constant_len(km_slice rest) {
    if (starts_escape(rest))
        return ESCAPE_LEN;
    if (rest.ptr[0] == 'v' && version_len(km_slice_skip(rest, 1)) > 0)
        return 1;
    return KM_MAX(span(rest, ALPHANUMERICS), 1);
}

static void add_general_segment(km_buffer *out, km_slice segment) {
    for (km_slice rest = segment; rest.len > 0;) {
        size_t len = variable_len(rest, rest.len == segment.len);
        if (len == 0) {
            len = constant_len(rest);
            km_buffer_add(out, km_slice_take(rest, len));
        } else if (!km_slice_ends(km_buffer_slice(out), KM_SLICE("*"))) { /* two would cross segments */
            km_buffer_add_byte(out, '*');
        }
        rest = km_slice_skip(rest, len);
    }
}

bool km_shape_varies(km_slice segment) {
    KM_AUTO(km_buffer_drop) km_buffer general = {0};
    add_general_segment(&general, segment);
    return !km_slice_eq(km_buffer_slice(&general), segment);
}

bool km_shape_has_mask(km_slice segment) {
    for (; segment.len > 0; segment = km_slice_skip(segment, 1))
        if (mask_len(segment) > 0)
            return true;
    return false;
}

/* Stores spread their files over folders that are named after the start of a hash, as in /ab/cd/HASH. */
static bool starts_shards(km_slice rest) {
    for (int shards = 0; shards <= 3; shards++) {
        km_slice segment = km_slice_cut(&rest, '/');
        if (span(segment, HEX_DIGITS) != segment.len || segment.len != SHARD_LEN)
            return shards > 0 && span(segment, HEX_DIGITS) == segment.len && segment.len >= SHORTEST_TOKEN;
    }
    return false;
}

void km_shape_add_general(km_buffer *out, km_slice literal) {
    for (km_slice rest = literal; km_slice_starts(rest, KM_SLICE("/"));) {
        km_slice after = rest = km_slice_skip(rest, 1);
        km_slice segment = km_slice_cut(&after, '/');
        km_buffer_add_text(out, starts_shards(rest) ? "/*" : "/");
        if (!starts_shards(rest))
            add_general_segment(out, segment);
        rest = km_slice_skip(rest, segment.len);
    }
}

bool km_shape_add_sibling(km_buffer *out, km_slice pattern, size_t position) {
    km_slice name = {0};
    for (size_t at = 0; km_slice_starts(pattern, KM_SLICE("/")); at++) {
        km_slice after = km_slice_skip(pattern, 1);
        km_slice segment = km_slice_cut(&after, '/');
        pattern = km_slice_skip(pattern, 1 + segment.len);
        if (at == position)
            name = segment;
        km_slice tail = km_slice_skip(segment, name.len);
        bool has_name =
            name.len > 0 && km_slice_starts(segment, name) && (tail.len == 0 || span(tail, "-_.") > 0);
        km_buffer_add_text(out, has_name ? "/*" : "/");
        km_buffer_add(out, has_name ? tail : segment);
    }
    return name.len > 0;
}
