#include "rules/path.h"

#include "base/text.h"

static bool is_control(char c) {
    return (uint8_t)c < 0x20 || c == 0x7f;
}

/* The byte that the three characters at `text` encode, or -1. */
static int escape_value(const char *text) {
    if (text[0] != '%')
        return -1;
    int high = km_hex_value(text[1]);
    int low = km_hex_value(text[2]);
    return high < 0 || low < 0 ? -1 : high << 4 | low;
}

/* Decodes at the end of what is written, so that any depth of encoding takes one pass. */
bool km_path_decode(km_slice text, bool repeats, char *space, km_slice *out) {
    size_t len = 0;
    size_t settled = 0;
    for (size_t i = 0; i < text.len; i++) {
        space[len++] = text.ptr[i];
        for (int value = 0; len >= settled + 3 && (value = escape_value(space + len - 3)) >= 0;) {
            if (is_control((char)value))
                return false;
            len -= 2;
            space[len - 1] = (char)(value == '/' ? KM_ENCODED_SLASH : value);
            settled = repeats ? 0 : len;
        }
    }
    *out = (km_slice){space, len};
    return true;
}

/* "." or "..", also before what a server may cut off: spaces, then ";parameters", a query or a fragment. */
static bool starts_dot_segment(km_slice rest) {
    size_t len = rest.len > 1 && rest.ptr[1] == '.' ? 2 : 1;
    while (len < rest.len && rest.ptr[len] == ' ')
        len++;
    return len == rest.len || km_path_is_separator(rest.ptr[len]) || rest.ptr[len] == ';' ||
           km_path_may_end_at(rest.ptr[len]);
}

/* Lax decoders read %c0%ae as a dot. */
static bool starts_overlong_utf8(km_slice rest) {
    uint8_t lead = (uint8_t)rest.ptr[0];
    uint8_t next = rest.len > 1 ? (uint8_t)rest.ptr[1] : 0;
    bool starts_with_zeroes = next == 0x80 && (lead == 0xe0 || lead == 0xf0 || lead == 0xf8 || lead == 0xfc);
    return lead == 0xc0 || lead == 0xc1 || starts_with_zeroes || (lead == 0xe0 && next == 0x81);
}

/* IIS reads %u002e as a dot. */
static bool starts_wide_escape(km_slice rest) {
    if (rest.len < 6 || km_ascii_lower(rest.ptr[1]) != 'u')
        return false;
    for (size_t i = 2; i < 6; i++)
        if (km_hex_value(rest.ptr[i]) < 0)
            return false;
    return true;
}

static const char *flaw_of_decoded(km_slice path) {
    for (size_t i = 0; i < path.len; i++) {
        char c = path.ptr[i];
        km_slice rest = km_slice_skip(path, i);
        if (c == '.' && (i == 0 || km_path_is_separator(path.ptr[i - 1])) && starts_dot_segment(rest))
            return "a dot segment";
        if ((c == '%' && starts_wide_escape(rest)) || starts_overlong_utf8(rest))
            return "a non-standard encoding";
    }
    return NULL;
}

static const char *flaw_of_sent(km_slice sent) {
    if (sent.len > KM_PATH_MAX)
        return "more than 64 KiB";
    for (size_t i = 0; i < sent.len; i++)
        if (is_control(sent.ptr[i]))
            return "a control character";
    return km_slice_has(sent, '#') ? "a fragment" : NULL;
}

const char *km_path_read(km_slice sent, km_path *out) {
    const char *flaw = flaw_of_sent(sent);
    if (flaw != NULL)
        return flaw;
    km_slice once = sent;
    km_slice fully = sent;
    if (km_slice_has(sent, '%') && (!km_path_decode(sent, false, out->space[0], &once) ||
                                    !km_path_decode(once, true, out->space[1], &fully)))
        return "a control character";
    out->readings[0] = once;
    out->readings[1] = fully;
    out->reading_count = fully.len < once.len ? 2 : 1;
    return flaw_of_decoded(fully);
}
