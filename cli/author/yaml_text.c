#include "cli/author/yaml_text.h"

#include "base/text.h"

static bool is_letter(char c) {
    return km_ascii_lower(c) >= 'a' && km_ascii_lower(c) <= 'z';
}

static bool is_bare(km_slice text) {
    static const char *const typed[] = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"};
    if (text.len == 0 || !(is_letter(text.ptr[0]) || text.ptr[0] == '/'))
        return false;
    for (size_t i = 0; i < text.len; i++)
        if (!is_letter(text.ptr[i]) && !km_slice_has(KM_SLICE("0123456789+-./_"), text.ptr[i]))
            return false;
    for (size_t i = 0; i < KM_COUNT(typed); i++)
        if (km_slice_eq_nocase(text, km_slice_of(typed[i])))
            return false;
    return true;
}

/* YAML refuses a file that has either of the last two characters of the first plane. */
static bool can_stand_for_itself(uint32_t character) {
    return km_character_is_visible(character) && character != 0xfffe && character != 0xffff;
}

void km_yaml_add_quoted(km_buffer *out, km_slice text) {
    km_buffer_add_byte(out, '"');
    while (text.len > 0) {
        uint32_t character = 0;
        size_t len = km_text_decode(text, &character);
        if (len == 0)
            km_buffer_format(out, "\\\\x%02x", (uint8_t)text.ptr[0]);
        else if (character == '"' || character == '\\')
            km_buffer_format(out, "\\%c", text.ptr[0]);
        else if (!can_stand_for_itself(character))
            km_buffer_format(out, character > 0xffff ? "\\U%08x" : "\\u%04x", character);
        else
            km_buffer_add(out, km_slice_take(text, len));
        text = km_slice_skip(text, KM_MAX(len, 1));
    }
    km_buffer_add_byte(out, '"');
}

void km_yaml_add_scalar(km_buffer *out, km_slice text) {
    if (is_bare(text))
        km_buffer_add(out, text);
    else
        km_yaml_add_quoted(out, text);
}

void km_yaml_add_comment(km_buffer *out, km_slice text) {
    km_buffer_add_text(out, text.len > 0 ? "# " : "#");
    while (text.len > 0) {
        uint32_t character = 0;
        size_t len = km_text_decode(text, &character);
        if (len > 0 && can_stand_for_itself(character)) {
            km_buffer_add(out, km_slice_take(text, len));
        } else {
            km_buffer_format(out, "\\x%02x", (uint8_t)text.ptr[0]);
            len = 1;
        }
        text = km_slice_skip(text, len);
    }
}
