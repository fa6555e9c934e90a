#include "proxy/keeper/dotenv.h"

#include <ctype.h>

#include "proxy/keeper/encoding.h"

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static bool is_in_line(char c) {
    return c != '\n' && c != '\r';
}

static bool is_in_name(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '.' || c == '-';
}

static km_slice take_while(km_slice *rest, bool (*fits)(char)) {
    size_t len = 0;
    while (len < rest->len && fits(rest->ptr[len]))
        len++;
    km_slice taken = km_slice_take(*rest, len);
    *rest = km_slice_skip(*rest, len);
    return taken;
}

static bool ends_line(km_slice rest) {
    take_while(&rest, is_blank);
    if (km_slice_starts(rest, KM_SLICE(";")))
        rest = km_slice_skip(rest, 1);
    take_while(&rest, is_blank);
    return rest.len == 0 || !is_in_line(rest.ptr[0]) || rest.ptr[0] == '#';
}

/* A backslash hides the quote after it, unless that is a single quote which ends the line, as in 'C:\'. */
static bool take_quoted(km_slice *rest, km_dotenv_entry *out) {
    char quote = rest->ptr[0];
    for (size_t at = 1; at < rest->len; at++) {
        km_slice after = km_slice_skip(*rest, at + 1);
        if (rest->ptr[at] == '\\' && after.len > 0 &&
            (quote == '"' || (after.ptr[0] == quote && !ends_line(km_slice_skip(after, 1))))) {
            at++;
        } else if (rest->ptr[at] == quote) {
            if (!ends_line(after))
                return false;
            *out = (km_dotenv_entry){out->name, {rest->ptr + 1, at - 1}, quote, false};
            *rest = after;
            return true;
        }
    }
    return false;
}

/* `rest` starts just after the =. */
static void take_value(km_slice *rest, km_dotenv_entry *out) {
    bool follows_blank = take_while(rest, is_blank).len > 0;
    out->is_broken = rest->len > 0 && km_slice_has(KM_SLICE("\"'`"), rest->ptr[0]);
    if (out->is_broken && take_quoted(rest, out))
        return;
    km_slice line = take_while(rest, is_in_line);
    size_t len = 0;
    for (size_t at = 0; at < line.len && (out->is_broken || !follows_blank || line.ptr[at] != '#'); at++) {
        follows_blank = is_blank(line.ptr[at]);
        len = follows_blank ? len : at + 1;
    }
    out->raw = km_slice_take(line, len);
}

static bool take_assignment(km_slice *rest, km_dotenv_entry *out) {
    *rest = km_without_mark(*rest); /* on any line: files get joined */
    take_while(rest, is_blank);
    *out = (km_dotenv_entry){.name = take_while(rest, is_in_name)};
    take_while(rest, is_blank);
    if (km_slice_eq(out->name, KM_SLICE("export")) && rest->len > 0 && is_in_name(rest->ptr[0]))
        out->name = take_while(rest, is_in_name);
    take_while(rest, is_blank);
    if (out->name.len == 0 || !km_slice_starts(*rest, KM_SLICE("=")))
        return false;
    *rest = km_slice_skip(*rest, 1);
    take_value(rest, out);
    return true;
}

bool km_dotenv_next(km_slice *rest, km_dotenv_entry *out) {
    while (rest->len > 0) {
        bool is_assignment = take_assignment(rest, out);
        take_while(rest, is_in_line);
        *rest = km_slice_skip(*rest, 1);
        if (is_assignment)
            return true;
    }
    return false;
}

static bool has_expansion(const km_dotenv_entry *entry) {
    km_slice raw = entry->raw;
    for (size_t at = 0; entry->quote != '\'' && at + 1 < raw.len; at++) {
        char next = raw.ptr[at + 1];
        if (raw.ptr[at] == '\\')
            at++;
        else if (raw.ptr[at] == '$' &&
                 (next == '{' || next == '(' || (at == 0 && (isalpha((unsigned char)next) || next == '_'))))
            return true;
    }
    return false;
}

static void add_unescaped(km_slice raw, km_buffer *out) {
    for (size_t at = 0; at < raw.len; at++) {
        char c = raw.ptr[at];
        if (c == '\\' && at + 1 < raw.len && km_slice_has(KM_SLICE("\"\\$`nr"), raw.ptr[at + 1])) {
            c = raw.ptr[++at];
            c = (char)(c == 'n' ? '\n' : c == 'r' ? '\r' : c);
        }
        km_buffer_add_byte(out, c);
    }
}

KM_RESULT km_dotenv_value(const km_dotenv_entry *entry, km_buffer *out, km_error *err) {
    if (entry->is_broken)
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "opens a quote that does not end its value");
    if (km_slice_starts(entry->raw, KM_SLICE("\xe2\x80")))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE,
                       "starts with a curly quote or an invisible character; type it again");
    if (has_expansion(entry))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE,
                       "refers to a variable or a command, which keymoat does not expand; if the $ is part "
                       "of the key, use single quotes");
    out->is_sensitive = true;
    if (entry->quote == '"')
        add_unescaped(entry->raw, out);
    else
        km_buffer_add(out, entry->raw);
    return KM_OK;
}

bool km_dotenv_spell(const km_dotenv_entry *entry, km_slice value, km_buffer *out) {
    bool is_plain = true;
    for (size_t at = 0; at < value.len; at++)
        is_plain &= is_in_name(value.ptr[at]) || km_slice_has(KM_SLICE("+/=:@%,"), value.ptr[at]);
    km_slice unsafe = entry->quote == '"' ? KM_SLICE("\"\\$`") : KM_SLICE("'\\`");
    for (size_t at = 0; at < value.len; at++)
        if (km_slice_has(unsafe, value.ptr[at]) && entry->quote != '"')
            return false;
    const char *added_quote = is_plain || entry->quote != 0 ? "" : "'";
    km_buffer_add_text(out, added_quote);
    for (size_t at = 0; at < value.len; at++) {
        if (km_slice_has(unsafe, value.ptr[at]))
            km_buffer_add_byte(out, '\\');
        km_buffer_add_byte(out, value.ptr[at]);
    }
    km_buffer_add_text(out, added_quote);
    return true;
}
