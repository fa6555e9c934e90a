#include "proxy/scrub/splice.h"

#include "proxy/secrets/base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* In either alphabet; -1 for anything else, or beyond the text. */
static int value_at(km_slice text, size_t at) {
    if (at >= text.len || text.ptr[at] == '\0')
        return -1;
    const char *digit = strchr(digits, text.ptr[at] == '-' ? '+' : text.ptr[at] == '_' ? '/' : text.ptr[at]);
    return digit != NULL ? (int)(digit - digits) : -1;
}

static size_t padding_at(km_slice text, size_t at) {
    km_slice rest = km_slice_skip(text, at);
    return km_slice_starts(rest, KM_SLICE("==")) ? 2 : km_slice_starts(rest, KM_SLICE("="));
}

/* The bytes of the key's first group that precede it, as far as they share a character with it. */
static void add_lead(size_t alignment, int shared, km_buffer *bytes) {
    km_buffer_add(bytes, km_slice_take(KM_SLICE("\0"), alignment == 2));
    if (alignment > 0)
        km_buffer_add_byte(bytes, (char)(KM_MAX(shared, 0) >> (alignment == 1 ? 4 : 2)));
}

km_span km_splice_base64(const km_needle *needle, km_slice text, size_t start, km_buffer *out) {
    size_t alignment = (size_t)needle->alignment;
    size_t spill = (alignment + needle->key_len) % 3; /* how many bytes of its last group the key has */
    km_span span = {start, start + needle->text.len};
    int first = alignment > 0 && start > 0 ? value_at(text, start - 1) : -1;
    int last = spill > 0 ? value_at(text, span.end) : -1;
    span.start -= first >= 0;
    span.end += last >= 0;

    KM_AUTO(km_buffer_drop) km_buffer bytes = {0};
    add_lead(alignment, first, &bytes);
    km_buffer_add(&bytes, needle->fake);
    bool is_at_end = (spill == 0 || last >= 0) && value_at(text, span.end) < 0;
    bool is_padded = false;
    if (is_at_end && km_buffer_len(&bytes) % 3 != spill) {
        is_padded = spill > 0 ? padding_at(text, span.end) > 0 : !needle->is_url_safe;
        span.end += padding_at(text, span.end);
    } else {
        while (km_buffer_len(&bytes) % 3 != spill) /* or all that follows would shift within its groups */
            km_buffer_add_byte(&bytes, ' ');
    }
    size_t count = (km_buffer_len(&bytes) * 8 + (is_at_end || last >= 0 ? 5 : 0)) / 6;
    if (last >= 0 && !is_at_end)
        km_buffer_add_byte(&bytes, (char)(last << (spill == 1 ? 4 : 6)));

    KM_AUTO(km_buffer_drop) km_buffer encoded = {0};
    (needle->is_url_safe ? km_base64url_encode : km_base64_encode)(km_buffer_slice(&bytes), &encoded);
    km_buffer_add(out, km_slice_skip(km_slice_take(km_buffer_slice(&encoded), count),
                                     alignment + (alignment > 0 && first < 0)));
    km_buffer_add(out, km_slice_take(KM_SLICE("=="), is_padded ? (4 - count % 4) % 4 : 0));
    return span;
}
