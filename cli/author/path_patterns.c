#include "cli/author/path_patterns.h"

#include <stdlib.h>

#include "cli/author/path_shape.h"
#include "rules/glob.h"
#include "rules/index.h"

enum { MANY_SIBLINGS = 8, DEEPEST_SIBLING = 16, MAX_WIDE_PATTERNS = 256 };

typedef struct {
    const char *text;
    km_glob glob;
    bool is_usable; /* it is valid, and covers nothing that was refused */
} pattern;

typedef struct {
    km_arena *arena;
    km_index known, narrowed;
    km_path_case *cases;
    size_t count;
    const km_strings *refused;
} chooser;

static bool matches(const km_glob *glob, const char *sent) {
    km_path path;
    return km_path_read(km_slice_of(sent), &path) == NULL && km_glob_matches(glob, &path);
}

static bool covers_refused(const chooser *self, km_slice text) {
    km_glob generous;
    km_error unused;
    if (self->refused->count > 0 &&
        km_failed(km_glob_compile(self->arena, text, KM_GLOB_GENEROUS, &generous, &unused)))
        return true;
    for (size_t i = 0; i < self->refused->count; i++)
        if (matches(&generous, self->refused->items[i]))
            return true;
    return false;
}

static const pattern *pattern_of(chooser *self, km_slice text) {
    pattern *found = km_index_get(&self->known, text);
    if (found != NULL)
        return found;
    km_error unused;
    found = KM_ARENA_NEW(self->arena, pattern);
    found->text = km_arena_text(self->arena, text);
    found->is_usable =
        !km_failed(km_glob_compile(self->arena, text, KM_GLOB_STRICT, &found->glob, &unused)) &&
        !covers_refused(self, text);
    km_index_put(&self->known, self->arena, km_slice_of(found->text), found);
    return found;
}

/* The engine's own matcher has the last word. */
static bool adopt(chooser *self, km_path_case *taker, km_slice text) {
    if (text.len == 0 || text.len > KM_GLOB_TEXT_MAX)
        return false;
    const pattern *offered = pattern_of(self, text);
    bool fits = offered->is_usable && matches(&offered->glob, taker->path);
    if (fits)
        taker->pattern = offered->text;
    return fits;
}

/* One id is no reason to allow everything at its depth. */
static bool has_a_name(const char *text) {
    return text[strspn(text, "/*")] != '\0';
}

static void add_shapes(const km_path_case *taker, km_buffer *literal, km_buffer *general) {
    km_shape_add_literal(literal, km_slice_of(taker->path));
    km_shape_add_general(general, km_buffer_slice(literal));
}

/* `narrow` gets the general segment wherever `literal` differs from it. All three have as many segments. */
static const char *widen(km_arena *arena, km_slice narrow, km_slice literal, km_slice general) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    while (general.len > 0) {
        bool is_last = !km_slice_has(general, '/');
        km_slice kept = km_slice_cut(&narrow, '/');
        km_slice starred = km_slice_cut(&general, '/');
        bool agrees = km_slice_eq(kept, km_slice_cut(&literal, '/')) && !km_shape_has_mask(kept);
        km_buffer_add(&text, agrees ? kept : starred);
        km_buffer_add_text(&text, is_last ? "" : "/");
    }
    return km_arena_text(arena, km_buffer_slice(&text));
}

/* For each general pattern, the narrowest that its paths need. */
static void note_variety(chooser *self, const km_path_case *taker) {
    KM_AUTO(km_buffer_drop) km_buffer literal = {0};
    KM_AUTO(km_buffer_drop) km_buffer general = {0};
    add_shapes(taker, &literal, &general);
    km_slice *narrow = km_index_get(&self->narrowed, km_slice_of(km_buffer_text(&general)));
    if (narrow == NULL) {
        narrow = KM_ARENA_NEW(self->arena, km_slice);
        *narrow = km_buffer_slice(&literal);
        km_index_put(&self->narrowed, self->arena,
                     km_slice_of(km_arena_text(self->arena, km_buffer_slice(&general))), narrow);
    }
    *narrow = km_slice_of(widen(self->arena, *narrow, km_buffer_slice(&literal), km_buffer_slice(&general)));
}

static void choose_alone(chooser *self, km_path_case *taker) {
    KM_AUTO(km_buffer_drop) km_buffer literal = {0};
    KM_AUTO(km_buffer_drop) km_buffer general = {0};
    add_shapes(taker, &literal, &general);
    const km_slice *narrow = km_index_get(&self->narrowed, km_slice_of(km_buffer_text(&general)));
    const char *wanted = narrow != NULL ? narrow->ptr : km_buffer_text(&general);
    taker->pattern = NULL;
    if (!has_a_name(wanted) || !adopt(self, taker, km_slice_of(wanted)))
        adopt(self, taker, km_buffer_slice(&literal));
}

/* The patterns that differ in one segment. */
typedef struct {
    km_slice text;
    size_t members;
} family;

static family *join_family(km_index *families, km_arena *arena, const char *member, size_t position) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    if (!km_shape_add_sibling(&text, km_slice_of(member), position))
        return NULL;
    family *found = km_index_get(families, km_buffer_slice(&text));
    if (found == NULL) {
        found = KM_ARENA_NEW(arena, family);
        found->text = km_slice_of(km_arena_text(arena, km_buffer_slice(&text)));
        km_index_put(families, arena, found->text, found);
    }
    found->members++;
    return found;
}

static const char *pattern_or_nothing(const km_path_case *taker) {
    return taker->pattern != NULL ? taker->pattern : "";
}

static void fold_siblings(chooser *self, size_t position) {
    KM_AUTO(km_arena_drop) km_arena scratch = {0};
    km_index families = {0};
    km_index family_of = {0};
    for (size_t i = 0; i < self->count; i++) {
        const char *member = pattern_or_nothing(&self->cases[i]);
        if (km_index_get(&family_of, km_slice_of(member)) == NULL)
            km_index_put(&family_of, &scratch, km_slice_of(member),
                         join_family(&families, &scratch, member, position));
    }
    for (size_t i = 0; i < self->count; i++) {
        const family *own = km_index_get(&family_of, km_slice_of(pattern_or_nothing(&self->cases[i])));
        if (own != NULL && own->members >= MANY_SIBLINGS)
            adopt(self, &self->cases[i], own->text);
    }
}

static int shortest_first(const void *left, const void *right) {
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    return strlen(a) != strlen(b) ? (strlen(a) < strlen(b) ? -1 : 1) : strcmp(a, b);
}

/* A path needs no pattern of its own if a wider one is there anyway. */
static void drop_needless(chooser *self) {
    km_index listed = {0};
    km_strings wide = {0};
    for (size_t i = 0; i < self->count; i++) {
        const char *text = pattern_or_nothing(&self->cases[i]);
        if (strchr(text, '*') != NULL && km_index_get(&listed, km_slice_of(text)) == NULL) {
            km_index_put(&listed, self->arena, km_slice_of(text), text);
            km_arena_add_string(self->arena, &wide, text);
        }
    }
    if (wide.count > 1)
        qsort((void *)wide.items, wide.count, sizeof *wide.items, shortest_first);
    for (size_t i = 0; wide.count <= MAX_WIDE_PATTERNS && i < self->count; i++)
        for (size_t j = 0; j < wide.count; j++)
            if (adopt(self, &self->cases[i], km_slice_of(wide.items[j])))
                break;
}

void km_patterns_choose(km_arena *arena, km_path_case *cases, size_t count, const km_strings *refused,
                        km_starring starring) {
    chooser self = {.arena = arena, .cases = cases, .count = count, .refused = refused};
    for (size_t i = 0; starring == KM_STAR_FOR_VARIED_IDS && i < count; i++)
        note_variety(&self, &cases[i]);
    for (size_t i = 0; i < count; i++)
        choose_alone(&self, &cases[i]);
    for (size_t position = DEEPEST_SIBLING; count >= MANY_SIBLINGS && position-- > 0;)
        fold_siblings(&self, position);
    drop_needless(&self);
}
