/* Turns a path pattern as it is written into tokens. */
#include "base/buffer.h"
#include "rules/glob.h"

static KM_RESULT check_pattern(km_slice text, km_path *scratch, km_error *err) {
    if (text.len > KM_GLOB_TEXT_MAX)
        return km_fail(err, KM_E_POLICY, "a path has at most %d bytes; end it with /** instead",
                       KM_GLOB_TEXT_MAX);
    if (!km_slice_starts(text, KM_SLICE("/")))
        return km_fail(err, KM_E_POLICY, "a path starts with a slash, as in /v1/** or /**/name");
    if (km_slice_has(text, '?'))
        return km_fail(err, KM_E_POLICY,
                       "a path has no '?': the query is not matched, and the wildcards are * and **");
    if (km_slice_has(text, ' ') || km_slice_has(text, '{'))
        return km_fail(err, KM_E_POLICY,
                       "a path has no spaces or {placeholders}: list each path apart, write * for any "
                       "segment, and %%20 or %%7b for the character itself");
    const char *flaw = km_path_read(text, scratch);
    if (flaw != NULL)
        return km_fail(err, KM_E_POLICY, "this path can never match: a request with %s is refused", flaw);
    if (scratch->reading_count > 1)
        return km_fail(err, KM_E_POLICY, "this path is percent-encoded twice; encode it once");
    return KM_OK;
}

static void add_token(km_buffer *tokens, char c, km_glob_kind kind) {
    if (kind == KM_GLOB_STRICT)
        km_buffer_add_byte(tokens, (char)(c == KM_ENCODED_SLASH ? '/' : c));
    else if (!km_path_is_separator(c))
        km_buffer_add_byte(tokens, km_ascii_lower(c));
    else if (!km_slice_ends(km_buffer_slice(tokens), KM_SLICE("/")))
        km_buffer_add_byte(tokens, '/');
}

/* Adds the wildcard that starts `rest`, if one does, and moves past it. */
static void add_wildcard(km_buffer *tokens, km_slice *rest) {
    size_t stars = 0;
    while (stars < rest->len && rest->ptr[stars] == '*')
        stars++;
    if (stars > 0)
        km_buffer_add_byte(tokens, stars == 1 ? KM_GLOB_STAR : KM_GLOB_DOUBLE_STAR);
    *rest = km_slice_skip(*rest, stars);
}

KM_RESULT km_glob_compile(km_arena *arena, km_slice text, km_glob_kind kind, km_glob *out, km_error *err) {
    km_path scratch;
    KM_TRY(check_pattern(text, &scratch, err));
    KM_AUTO(km_buffer_drop) km_buffer tokens = {0};
    /* Wildcards are found before decoding, so that %2a is an ordinary star. */
    while (text.len > 0) {
        km_slice after = text;
        km_slice literal = km_slice_cut(&after, '*');
        km_slice decoded = {0};
        km_path_decode(literal, false, scratch.space[0], &decoded);
        for (size_t i = 0; i < decoded.len; i++)
            add_token(&tokens, decoded.ptr[i], kind);
        text = km_slice_skip(text, literal.len);
        add_wildcard(&tokens, &text);
    }
    if (kind == KM_GLOB_GENEROUS)
        add_token(&tokens, '/', kind);
    *out = (km_glob){kind, km_slice_of(km_arena_text(arena, km_buffer_slice(&tokens)))};
    return KM_OK;
}

km_glob km_glob_for_names(km_arena *arena, km_slice text) {
    KM_AUTO(km_buffer_drop) km_buffer tokens = {0};
    while (text.len > 0) {
        km_slice after = text;
        km_slice literal = km_slice_cut(&after, '*');
        km_buffer_add(&tokens, literal);
        text = km_slice_skip(text, literal.len);
        add_wildcard(&tokens, &text);
    }
    return (km_glob){KM_GLOB_STRICT, km_slice_of(km_arena_text(arena, km_buffer_slice(&tokens)))};
}
