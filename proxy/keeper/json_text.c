#include "proxy/keeper/json_text.h"

#include "base/control/message.h"
#include "proxy/keeper/encoding.h"

KM_RESULT km_json_text_check(km_slice text, km_error *err) {
    text = km_without_mark(text);
    if (km_slice_trim(text).len == 0)
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "it is empty");
    json_error_t flaw;
    KM_AUTO(km_json_drop)
    json_t *root = json_loadb(text.ptr, text.len,
                              JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &flaw);
    if (root != NULL)
        return KM_OK;
    return km_fail(err, KM_E_SECRET_UNAVAILABLE, "it %s at line %d, column %d",
                   json_error_code(&flaw) == json_error_duplicate_key ? "repeats a name" : "is not JSON",
                   flaw.line, flaw.column);
}

static size_t string_len(km_slice text) {
    size_t at = 1;
    while (at < text.len && text.ptr[at] != '"')
        at += text.ptr[at] == '\\' ? 2 : 1;
    return KM_MIN(at + 1, text.len);
}

/* Moves `rest` past the next name or value of an object's or array's inside, and the , or : after it. */
static km_slice take_element(km_slice *rest) {
    size_t at = 0;
    for (size_t depth = 0; at < rest->len;) {
        char c = rest->ptr[at];
        if (depth == 0 && (c == ',' || c == ':'))
            break;
        depth += c == '{' || c == '[';
        depth -= c == '}' || c == ']';
        at += c == '"' ? string_len(km_slice_skip(*rest, at)) : 1;
    }
    km_slice element = km_slice_trim(km_slice_take(*rest, at));
    *rest = km_slice_skip(*rest, at + 1);
    return element;
}

void km_json_text_decode(km_slice string, km_buffer *out) {
    if (!km_slice_has(string, '\\')) {
        km_buffer_add(out, km_slice_skip(km_slice_take(string, string.len - 1), 1));
        return;
    }
    KM_AUTO(km_json_drop)
    json_t *value = json_loadb(string.ptr, string.len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    km_buffer_add(out, (km_slice){json_string_value(value), json_string_length(value)});
}

static bool is_named(km_slice string, km_slice token) {
    KM_AUTO(km_buffer_drop) km_buffer decoded = {0};
    km_json_text_decode(string, &decoded);
    km_slice name = km_buffer_slice(&decoded);
    for (size_t at = 0; at < token.len; at++, name = km_slice_skip(name, 1)) {
        char c = token.ptr[at];
        if (c == '~' && at + 1 < token.len)
            c = token.ptr[++at] == '1' ? '/' : '~';
        if (name.len == 0 || name.ptr[0] != c)
            return false;
    }
    return name.len == 0;
}

static km_slice find_child(km_slice parent, km_slice token) {
    bool is_object = km_slice_starts(parent, KM_SLICE("{"));
    uint64_t wanted = 0;
    if (!is_object &&
        (!km_slice_starts(parent, KM_SLICE("[")) || !km_slice_number(token, UINT32_MAX, &wanted)))
        return (km_slice){0};
    km_slice rest = km_slice_trim(km_slice_skip(km_slice_take(parent, parent.len - 1), 1));
    for (uint64_t index = 0; rest.len > 0; index++) {
        bool is_wanted = is_object ? is_named(take_element(&rest), token) : index == wanted;
        km_slice value = take_element(&rest);
        if (is_wanted)
            return value;
    }
    return (km_slice){0};
}

km_slice km_json_text_find(km_slice text, km_slice pointer) {
    km_slice value = km_slice_trim(km_without_mark(text));
    while (pointer.len > 0) {
        km_slice after = km_slice_skip(pointer, 1);
        km_slice token = km_slice_cut(&after, '/');
        value = find_child(value, token);
        pointer = km_slice_skip(pointer, 1 + token.len);
    }
    return value;
}

km_slice km_json_text_next_string(km_slice *rest) {
    while (rest->len > 0 && rest->ptr[0] != '"')
        *rest = km_slice_skip(*rest, 1);
    km_slice string = km_slice_take(*rest, string_len(*rest));
    *rest = km_slice_skip(*rest, string.len);
    return string;
}
