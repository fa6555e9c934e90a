#include "rules/json/pattern.h"

/* Go and Java take these for ASCII letters when they compare without case. */
static const struct {
    km_slice spelling;
    char letter;
} lookalikes[] = {{KM_SLICE_INIT("\u212a"), 'k'},
                  {KM_SLICE_INIT("\u017f"), 's'},
                  {KM_SLICE_INIT("\u0130"), 'i'},
                  {KM_SLICE_INIT("\u0131"), 'i'}};

static char take_folded(km_slice *rest) {
    char first = rest->ptr[0];
    for (size_t i = 0; (uint8_t)first >= 0xc0 && i < KM_COUNT(lookalikes); i++)
        if (km_slice_starts(*rest, lookalikes[i].spelling)) {
            *rest = km_slice_skip(*rest, lookalikes[i].spelling.len);
            return lookalikes[i].letter;
        }
    *rest = km_slice_skip(*rest, 1);
    return km_ascii_lower(first);
}

km_json_word km_json_word_of(km_slice text, char *room) {
    size_t len = 0;
    for (km_slice rest = text; rest.len > 0;)
        room[len++] = take_folded(&rest);
    return (km_json_word){.exact = text, .folded = {room, len}};
}

km_json_word km_json_word_keep(km_arena *arena, km_slice text) {
    return km_json_word_of((km_slice){km_arena_text(arena, text), text.len}, km_arena_text(arena, text));
}

/* Taking each piece at its first place leaves the most room for the others, so nothing is tried twice. */
static bool matches_whole(km_slice pattern, km_slice text) {
    if (!km_slice_has(pattern, '*'))
        return km_slice_eq(pattern, text);
    km_slice head = km_slice_cut(&pattern, '*');
    if (!km_slice_starts(text, head))
        return false;
    text = km_slice_skip(text, head.len);
    while (km_slice_has(pattern, '*')) {
        km_slice piece = km_slice_cut(&pattern, '*');
        const char *found = memmem(text.ptr, text.len, piece.ptr, piece.len);
        if (found == NULL)
            return false;
        text = km_slice_skip(text, (size_t)(found - text.ptr) + piece.len);
    }
    return km_slice_ends(text, pattern);
}

static bool matches_some_sequel(km_slice pattern, km_slice start) {
    bool has_star = km_slice_has(pattern, '*');
    km_slice head = km_slice_cut(&pattern, '*');
    return km_slice_starts(head, start) || (has_star && km_slice_starts(start, head));
}

bool km_json_pattern_matches(const km_json_word *pattern, const km_json_word *word, km_json_leaning leaning) {
    if (leaning == KM_JSON_GENEROUS)
        return (word->is_partial ? matches_some_sequel : matches_whole)(pattern->folded, word->folded);
    return (!word->is_partial || km_slice_ends(pattern->exact, KM_SLICE("*"))) &&
           matches_whole(pattern->exact, word->exact);
}
