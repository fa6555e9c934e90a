#include "rules/json/scalar.h"

#include "base/text.h"

enum { UNIT_ESCAPE_LEN = 6, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_RANGE = 0x400 };

static const char escape_letters[] = "\"\\/bfnrt";
static const char escaped_bytes[] = "\"\\/\b\f\n\r\t";

/* The value of the \uXXXX that starts `text`, or -1. */
static int32_t escaped_unit(km_slice text) {
    if (text.len < UNIT_ESCAPE_LEN || !km_slice_starts(text, KM_SLICE("\\u")))
        return -1;
    int32_t unit = 0;
    for (size_t i = 2; i < UNIT_ESCAPE_LEN; i++) {
        int digit = km_hex_value(text.ptr[i]);
        if (digit < 0)
            return -1;
        unit = unit * 16 + digit;
    }
    return unit;
}

/* For one that is not plain ASCII; 0 if it can't stand in a string. */
static size_t character_len(km_slice text) {
    uint8_t lead = (uint8_t)text.ptr[0];
    if (lead == '\\')
        return text.len > 1 && km_slice_has(km_slice_of(escape_letters), text.ptr[1]) ? 2
               : escaped_unit(text) >= 0                                              ? UNIT_ESCAPE_LEN
                                                                                      : 0;
    size_t len = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    return lead >= 0xc0 && km_text_is_utf8(km_slice_take(text, len)) && len <= text.len ? len : 0;
}

size_t km_json_string_span(km_slice text, size_t max) {
    size_t at = 0;
    for (size_t end = KM_MIN(text.len, max); at < end;) {
        uint8_t c = (uint8_t)text.ptr[at];
        bool is_plain = c >= ' ' && c < 0x80 && c != '"' && c != '\\';
        size_t len = is_plain ? 1 : character_len(km_slice_skip(text, at));
        if (len == 0)
            break;
        at += len;
    }
    return at;
}

static bool skip_either(km_slice *rest, char one, char other) {
    bool is_there = rest->len > 0 && (rest->ptr[0] == one || rest->ptr[0] == other);
    *rest = km_slice_skip(*rest, is_there);
    return is_there;
}

static bool skip_digits(km_slice *rest) {
    size_t count = 0;
    while (count < rest->len && rest->ptr[count] >= '0' && rest->ptr[count] <= '9')
        count++;
    *rest = km_slice_skip(*rest, count);
    return count > 0;
}

static bool skip_number(km_slice *rest) {
    skip_either(rest, '-', '-');
    if (!skip_either(rest, '0', '0') && !skip_digits(rest))
        return false;
    if (skip_either(rest, '.', '.') && !skip_digits(rest))
        return false;
    if (!skip_either(rest, 'e', 'E'))
        return true;
    skip_either(rest, '+', '-');
    return skip_digits(rest);
}

size_t km_json_bare_len(km_slice text) {
    static const km_slice literals[] = {KM_SLICE_INIT("true"), KM_SLICE_INIT("false"), KM_SLICE_INIT("null")};
    km_slice window = km_slice_take(text, KM_JSON_WORD_BYTES + 1);
    km_slice rest = window;
    if (skip_number(&rest))
        return window.len - rest.len <= KM_JSON_WORD_BYTES ? window.len - rest.len : 0;
    for (size_t i = 0; i < KM_COUNT(literals); i++)
        if (km_slice_starts(text, literals[i]))
            return literals[i].len;
    return 0;
}

static size_t write_utf8(uint32_t character, char *out) {
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t len = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = len - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)(leads[len] | character);
    return len;
}

static bool is_surrogate(int32_t unit, int32_t half) {
    return unit >= half && unit < half + SURROGATE_RANGE;
}

/* 0 for a NUL or half a surrogate pair, which servers keep, drop, replace or stop at. */
static uint32_t take_escape(km_slice *rest) {
    int32_t unit = escaped_unit(*rest);
    if (unit < 0) {
        char byte = escaped_bytes[strchr(escape_letters, rest->ptr[1]) - escape_letters];
        *rest = km_slice_skip(*rest, 2);
        return (uint32_t)byte;
    }
    *rest = km_slice_skip(*rest, UNIT_ESCAPE_LEN);
    if (!is_surrogate(unit, HIGH_SURROGATE))
        return is_surrogate(unit, LOW_SURROGATE) ? 0 : (uint32_t)unit;
    int32_t low = escaped_unit(*rest);
    if (!is_surrogate(low, LOW_SURROGATE))
        return 0;
    *rest = km_slice_skip(*rest, UNIT_ESCAPE_LEN);
    return (uint32_t)(0x10000 + (unit - HIGH_SURROGATE) * SURROGATE_RANGE + (low - LOW_SURROGATE));
}

km_json_word km_json_scalar_read(km_slice written, km_json_word_room *room) {
    if (written.ptr[0] != '"')
        return km_json_word_of(written, room->folded);
    km_slice rest = {written.ptr + 1, written.len - 2};
    size_t len = 0;
    bool is_doubtful = false;
    while (rest.len > 0 && len < KM_JSON_WORD_BYTES && !is_doubtful) {
        if (rest.ptr[0] != '\\') {
            room->exact[len++] = rest.ptr[0];
            rest = km_slice_skip(rest, 1);
            continue;
        }
        uint32_t character = take_escape(&rest);
        is_doubtful = character == 0;
        len += is_doubtful ? 0 : write_utf8(character, room->exact + len);
    }
    km_json_word word = km_json_word_of((km_slice){room->exact, len}, room->folded);
    word.is_partial = is_doubtful || rest.len > 0;
    return word;
}
