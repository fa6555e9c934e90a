#include "proxy/scrub/escapes.h"

#include "base/text.h"

/* What one escape stands for. `taken` is 0 if there is none. */
typedef struct {
    size_t taken, len;
    char bytes[4];
} unit;

static const char introducers[KM_ESCAPE_COUNT] = {[KM_ESCAPE_PERCENT] = '%', [KM_ESCAPE_JSON] = '\\'};

/* -1 unless it starts with that many hex digits. */
static int32_t read_hex(km_slice text, size_t digits) {
    int32_t value = 0;
    for (size_t i = 0; i < digits; i++) {
        int digit = i < text.len ? km_hex_value(text.ptr[i]) : -1;
        if (digit < 0)
            return -1;
        value = value * 16 + digit;
    }
    return value;
}

static unit utf8_of(uint32_t point, size_t taken) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    unit out = {taken, more + 1, {(char)(leads[more] | point >> (6 * more))}};
    for (size_t i = 1; i <= more; i++)
        out.bytes[i] = (char)(0x80 | (point >> (6 * (more - i)) & 0x3f));
    return out;
}

static int32_t read_code_unit(km_slice text) {
    return km_slice_starts(text, KM_SLICE("\\u")) ? read_hex(km_slice_skip(text, 2), 4) : -1;
}

/* \n and its like stay as they are: no key has them, and they are by far the commonest. */
static unit read_json(km_slice text) {
    if (text.len > 1 && (text.ptr[1] == '"' || text.ptr[1] == '\\' || text.ptr[1] == '/'))
        return (unit){2, 1, {text.ptr[1]}};
    int32_t high = read_code_unit(text);
    int32_t low = high >= 0xd800 && high < 0xdc00 ? read_code_unit(km_slice_skip(text, 6)) : -1;
    if (low >= 0xdc00 && low < 0xe000)
        return utf8_of((uint32_t)(0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00)), 12);
    return high < 0 ? (unit){0} : utf8_of((uint32_t)high, 6);
}

/* `text` starts with the introducer. */
static unit read_unit(km_escape kind, km_slice text) {
    if (kind == KM_ESCAPE_JSON)
        return read_json(text);
    int32_t byte = read_hex(km_slice_skip(text, 1), 2);
    return byte < 0 ? (unit){0} : (unit){3, 1, {(char)byte}};
}

/* The offset of the next escape from `at`, or the text's length. */
static size_t find_unit(km_escape kind, km_slice text, size_t at, unit *out) {
    for (const char *found;
         at < text.len && (found = memchr(text.ptr + at, introducers[kind], text.len - at)) != NULL; at++) {
        at = (size_t)(found - text.ptr);
        *out = read_unit(kind, km_slice_skip(text, at));
        if (out->taken > 0)
            return at;
    }
    *out = (unit){0};
    return text.len;
}

bool km_unescape(km_escape kind, km_slice text, km_buffer *out) {
    unit next;
    size_t at = find_unit(kind, text, 0, &next);
    if (next.taken == 0)
        return false;
    km_buffer_reserve(out, text.len);
    for (size_t done = 0; done < text.len; at = find_unit(kind, text, done, &next)) {
        km_buffer_add(out, km_slice_skip(km_slice_take(text, at), done));
        km_buffer_add(out, (km_slice){next.bytes, next.len});
        done = at + next.taken;
    }
    return true;
}

size_t km_escape_seek(km_escape kind, km_slice text, km_escape_cursor *cursor, size_t plain) {
    while (cursor->plain < plain && cursor->escaped < text.len) {
        km_slice rest = km_slice_skip(text, cursor->escaped);
        unit next = rest.ptr[0] == introducers[kind] ? read_unit(kind, rest) : (unit){0};
        cursor->escaped += KM_MAX(next.taken, 1);
        cursor->plain += KM_MAX(next.len, 1);
    }
    return cursor->escaped;
}

static bool needs_escape(km_escape kind, char byte) {
    return byte != '\0' && strchr(kind == KM_ESCAPE_PERCENT ? "+/= %\\" : "\\", byte) != NULL;
}

void km_escape_to_length(km_escape kind, km_slice text, size_t wanted_len, km_buffer *out) {
    size_t growth = kind == KM_ESCAPE_PERCENT ? 2 : 5;
    size_t len = text.len;
    for (size_t i = 0; i < text.len; i++)
        len += needs_escape(kind, text.ptr[i]) ? growth : 0;
    for (size_t i = 0; i < text.len; i++) {
        bool is_filler = !needs_escape(kind, text.ptr[i]) && len + growth <= wanted_len;
        len += is_filler ? growth : 0;
        if (is_filler || needs_escape(kind, text.ptr[i]))
            km_buffer_format(out, kind == KM_ESCAPE_PERCENT ? "%%%02X" : "\\u%04x", (uint8_t)text.ptr[i]);
        else
            km_buffer_add_byte(out, text.ptr[i]);
    }
}
