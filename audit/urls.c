#include "audit/urls.h"

#include "audit/format.h"

enum { MAX_LOOSE_USER_BYTES = 256 };

static const km_slice scheme_end = KM_SLICE_INIT("://");

static bool is_one_of(char c, const char *set) {
    return c != '\0' && strchr(set, c) != NULL;
}

static bool is_blank(char c) {
    return is_one_of(c, " \t\r\n");
}

static bool is_quote(char c) {
    return c == '"' || c == '\'';
}

static bool is_name_byte(char c) {
    c = km_ascii_lower(c);
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || is_one_of(c, "_-.%$");
}

static bool starts_query(km_slice text) {
    if (text.ptr[0] != '?')
        return false;
    size_t len = 1;
    while (len < text.len && (is_name_byte(text.ptr[len]) || is_one_of(text.ptr[len], "[]")))
        len++;
    return len > 1 && len < text.len && text.ptr[len] == '=';
}

/* How much of `text` belongs to a URL that is part of a script. `opener` is the quote before it, or 0. */
static size_t length_in_script(km_slice text, char opener) {
    char quote = opener;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        char following = (char)(i + 1 < text.len ? text.ptr[i + 1] : ' ');
        if (c == '\\') {
            i++;
        } else if (quote == 0) {
            if (is_blank(c) || (is_quote(c) && is_blank(following)))
                return i;
            quote = (char)(is_quote(c) ? c : 0);
        } else if (c == quote) {
            /* A shell joins what follows a closing quote to the same word. */
            if (opener != 0 && !is_name_byte(following) && !is_one_of(following, "\"'\\/?#@:="))
                return i;
            quote = opener = 0;
        }
    }
    return text.len;
}

static bool has_sound_port(km_slice authority) {
    uint64_t port = 0;
    if (km_slice_starts(authority, KM_SLICE("[")))
        return true;
    km_slice_cut(&authority, ':');
    return authority.len == 0 || km_slice_number(authority, UINT16_MAX, &port);
}

/* The '@' that ends the user information at the start of `url`, or NULL. */
static const char *find_user_end(km_slice url) {
    size_t len = 0;
    while (len < url.len && !is_one_of(url.ptr[len], "/?#"))
        len++;
    const char *end = memrchr(url.ptr, '@', len);
    if (end != NULL || has_sound_port(km_slice_take(url, len)))
        return end;
    /* What follows the colon is no port, so it may be a password with a slash that nobody escaped. */
    return memchr(url.ptr, '@', KM_MIN(url.len, MAX_LOOSE_USER_BYTES));
}

/* `url` starts at its "://" or its query. Its path may hold another URL. */
static void add_url(km_buffer *out, const km_cover *cover, km_slice url) {
    while (url.len > 0) {
        if (km_slice_starts(url, scheme_end)) {
            km_cover_add(cover, km_slice_take(url, scheme_end.len), out);
            url = km_slice_skip(url, scheme_end.len);
            const char *user_end = find_user_end(url);
            if (user_end != NULL) {
                km_buffer_add_text(out, KM_CUT_MARK);
                url = km_slice_skip(url, (size_t)(user_end - url.ptr));
            }
            continue;
        }
        km_cover_add(cover, km_slice_take(url, 1), out);
        if (is_one_of(url.ptr[0], "?#")) {
            km_buffer_add_text(out, KM_CUT_MARK);
            return;
        }
        url = km_slice_skip(url, 1);
    }
}

void km_urls_add_covered(km_buffer *out, const km_cover *cover) {
    km_slice argument = cover->text;
    char delimiter = 0; /* the last blank or quote; with none, a URL is all the rest of the argument */
    while (argument.len > 0) {
        char c = argument.ptr[0];
        size_t len = 1;
        if (km_slice_starts(argument, scheme_end) || starts_query(argument)) {
            len = delimiter == 0 ? argument.len
                                 : length_in_script(argument, (char)(is_quote(delimiter) ? delimiter : 0));
            add_url(out, cover, km_slice_take(argument, len));
        } else {
            km_cover_add(cover, km_slice_take(argument, 1), out);
            if (is_blank(c) || is_quote(c))
                delimiter = c;
        }
        argument = km_slice_skip(argument, len);
    }
}

void km_urls_add_stripped(km_buffer *out, km_slice argument) {
    km_urls_add_covered(out, &(km_cover){.text = argument});
}
