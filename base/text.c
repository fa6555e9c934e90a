#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

static const char hex_digits[] = "0123456789abcdef";

size_t km_text_decode(km_slice text, uint32_t *character) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = (uint8_t)text.ptr[0];
    *character = lead;
    if (lead < 0x80)
        return 1;
    size_t len = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || len > text.len)
        return 0;
    uint32_t value = lead & (0x7fU >> len);
    for (size_t i = 1; i < len; i++) {
        if (((uint8_t)text.ptr[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | ((uint8_t)text.ptr[i] & 0x3fU);
    }
    *character = value;
    bool is_surrogate = value >= 0xd800 && value <= 0xdfff;
    return value < smallest[len] || value > 0x10ffff || is_surrogate ? 0 : len;
}

/* Characters that move the cursor, start an escape sequence, break a line or reorder what follows. */
static bool steers_display(uint32_t c) {
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x61c || c == 0x200e || c == 0x200f ||
           (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* Unicode's default-ignorable code points, which can carry any text past a reader. */
static bool is_invisible(uint32_t c) {
    static const uint32_t ranges[][2] = {
        {0xad, 0xad},     {0x34f, 0x34f},   {0x115f, 0x1160},   {0x17b4, 0x17b5},   {0x180b, 0x180f},
        {0x200b, 0x200d}, {0x2060, 0x206f}, {0x3164, 0x3164},   {0xfe00, 0xfe0f},   {0xfeff, 0xfeff},
        {0xffa0, 0xffa0}, {0xfff0, 0xfffb}, {0x1bca0, 0x1bca3}, {0x1d173, 0x1d17a}, {0xe0000, 0xe0fff}};
    for (size_t i = 0; i < KM_COUNT(ranges) && c >= ranges[i][0]; i++)
        if (c <= ranges[i][1])
            return true;
    return false;
}

bool km_character_is_visible(uint32_t character) {
    return !steers_display(character) && !is_invisible(character);
}

bool km_text_is_utf8(km_slice text) {
    while (text.len > 0) {
        uint32_t character = 0;
        size_t len = km_text_decode(text, &character);
        if (len == 0)
            return false;
        text = km_slice_skip(text, len);
    }
    return true;
}

static size_t plain_json_prefix(km_slice text) {
    size_t len = 0;
    for (; len < text.len; len++) {
        uint8_t c = (uint8_t)text.ptr[len];
        if (c < 0x20 || c >= 0x7f || c == '"' || c == '\\')
            break;
    }
    return len;
}

/* Not printf: the sandbox chooses how many of these there are. */
static void add_escape(km_buffer *out, km_slice prefix, uint32_t number, unsigned digits) {
    km_buffer_add(out, prefix);
    while (digits-- > 0)
        km_buffer_add_byte(out, hex_digits[number >> (4 * digits) & 0xf]);
}

/* Returns how many bytes of `text` the character took. */
static size_t escape_json_character(km_buffer *out, km_slice text) {
    uint32_t character = 0;
    size_t len = km_text_decode(text, &character);
    if (len == 0)
        add_escape(out, KM_SLICE("\\\\x"), (uint8_t)text.ptr[0], 2);
    else if (character == '"' || character == '\\')
        km_buffer_add(out, (km_slice){(const char[]){'\\', (char)character}, 2});
    else if (steers_display(character))
        add_escape(out, KM_SLICE("\\u"), character, 4);
    else
        km_buffer_add(out, km_slice_take(text, len));
    return KM_MAX(len, 1);
}

void km_text_escape_json(km_buffer *out, km_slice text) {
    while (text.len > 0) {
        size_t len = plain_json_prefix(text);
        km_buffer_add(out, km_slice_take(text, len));
        text = km_slice_skip(text, len > 0 ? len : escape_json_character(out, text));
    }
}

void km_text_add_json(km_buffer *out, km_slice text) {
    km_buffer_add_byte(out, '"');
    km_text_escape_json(out, text);
    km_buffer_add_byte(out, '"');
}

void km_text_add_printable(km_buffer *out, km_slice text) {
    while (text.len > 0) {
        uint32_t character = 0;
        size_t len = km_text_decode(text, &character);
        if (len == 0 || !km_character_is_visible(character)) {
            add_escape(out, KM_SLICE("\\x"), (uint8_t)text.ptr[0], 2);
            len = 1;
        } else {
            km_buffer_add(out, km_slice_take(text, len));
        }
        text = km_slice_skip(text, len);
    }
}

static bool is_bare_word(km_slice text) {
    for (size_t i = 0; i < text.len; i++) {
        char c = km_ascii_lower(text.ptr[i]);
        if ((c < 'a' || c > 'z') && !km_slice_has(KM_SLICE("0123456789%+,-./:=@_"), c))
            return false;
    }
    return text.len > 0;
}

void km_text_add_word(km_buffer *out, km_slice text) {
    if (is_bare_word(text)) {
        km_buffer_add(out, text);
        return;
    }
    KM_AUTO(km_buffer_drop) km_buffer inside = {0};
    km_text_add_printable(&inside, text);
    bool needs_escapes = km_buffer_len(&inside) != text.len || km_slice_has(text, '\'');
    km_buffer_clear(&inside);
    for (size_t i = 0; i < text.len; i++) {
        if (needs_escapes && (text.ptr[i] == '\\' || text.ptr[i] == '\''))
            km_buffer_add_byte(&inside, '\\');
        km_buffer_add_byte(&inside, text.ptr[i]);
    }
    km_buffer_add_text(out, needs_escapes ? "$'" : "'");
    km_text_add_printable(out, km_buffer_slice(&inside));
    km_buffer_add_byte(out, '\'');
}

void km_text_add_hex(km_buffer *out, km_slice bytes) {
    char *digits = km_buffer_reserve(out, 2 * bytes.len);
    for (size_t i = 0; i < bytes.len; i++) {
        digits[2 * i] = hex_digits[(uint8_t)bytes.ptr[i] >> 4];
        digits[2 * i + 1] = hex_digits[(uint8_t)bytes.ptr[i] & 0xf];
    }
    km_buffer_commit(out, 2 * bytes.len);
}

int km_hex_value(char digit) {
    const char *found = memchr(hex_digits, km_ascii_lower(digit), sizeof hex_digits - 1);
    return found != NULL ? (int)(found - hex_digits) : -1;
}

void km_say(const char *format, ...) {
    KM_AUTO(km_free_drop) char *message = NULL;
    va_list arguments;
    va_start(arguments, format);
    int len = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (len < 0)
        km_out_of_memory();
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    km_buffer_add_text(&line, "keymoat: ");
    km_text_add_printable(&line, km_slice_of(message));
    km_buffer_add_byte(&line, '\n');
    fputs(km_buffer_text(&line), stderr);
}
