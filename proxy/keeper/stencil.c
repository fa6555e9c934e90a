#include "proxy/keeper/stencil.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/keeper/dotenv.h"
#include "proxy/keeper/json_text.h"

/* Where holes coincide, the first of these says whose fake goes there. */
typedef enum { NAMED_PLACE, IMPLIED_PLACE, COPY, NOT_LOADED } claim;

typedef struct km_cut_value {
    const km_secret_spec *secret;
    bool is_loaded;
    km_buffer text;
} cut_value;

typedef struct km_hole {
    size_t start, end, value;
    claim claim;
} hole;

static size_t add_value(km_stencil *self, const km_secret_spec *secret, bool is_loaded) {
    self->values = km_resize(self->values, self->value_count + 1, sizeof(cut_value));
    self->values[self->value_count] = (cut_value){secret, is_loaded, {.is_sensitive = true}};
    return self->value_count++;
}

static void add_hole(km_stencil *self, km_slice written, size_t value, claim wanted) {
    size_t start = (size_t)(written.ptr - self->text.ptr);
    if ((self->hole_count & (self->hole_count - 1)) == 0)
        self->holes = km_resize(self->holes, 2 * self->hole_count + 1, sizeof(hole));
    self->holes[self->hole_count++] =
        (hole){start, start + written.len, value, self->values[value].is_loaded ? wanted : NOT_LOADED};
}

static km_slice inside_quotes(km_slice string) {
    return km_slice_skip(km_slice_take(string, string.len - 1), 1);
}

/* A value that can't be read is cut out all the same, as it is written. */
static void decode_entry(const km_dotenv_entry *entry, km_buffer *out) {
    km_error unused;
    if (km_failed(km_dotenv_value(entry, out, &unused)))
        km_buffer_add(out, entry->raw);
}

static bool next_value(const km_stencil *self, km_slice *rest, km_slice *written, km_buffer *decoded) {
    km_dotenv_entry entry;
    km_buffer_clear(decoded);
    if (self->is_json) {
        km_slice string = km_json_text_next_string(rest);
        *written = inside_quotes(string);
        if (string.len > 0)
            km_json_text_decode(string, decoded);
        return string.len > 0;
    }
    if (!km_dotenv_next(rest, &entry))
        return false;
    *written = entry.raw;
    decode_entry(&entry, decoded);
    return true;
}

/* These are the short ones, and those that are spelled with escapes. */
static void cut_whole_values(km_stencil *self, size_t index) {
    km_slice value = km_buffer_slice(&self->values[index].text);
    KM_AUTO(km_buffer_drop) km_buffer decoded = {.is_sensitive = true};
    for (km_slice rest = self->text, written; next_value(self, &rest, &written, &decoded);) {
        km_slice meant = km_buffer_slice(&decoded);
        if (value.len < KM_STENCIL_MIN_COPY_BYTES
                ? km_slice_eq(km_slice_trim(meant), value)
                : !km_slice_eq(meant, written) && km_slice_contains(meant, value))
            add_hole(self, written, index, COPY);
    }
}

static void cut_copies(km_stencil *self, size_t index, km_slice spelling) {
    for (km_slice rest = self->text; spelling.len >= KM_STENCIL_MIN_COPY_BYTES && rest.len > 0;) {
        const char *found = memmem(rest.ptr, rest.len, spelling.ptr, spelling.len);
        if (found == NULL)
            return;
        add_hole(self, (km_slice){found, spelling.len}, index, COPY);
        rest = km_slice_skip(rest, (size_t)(found - rest.ptr) + spelling.len);
    }
}

/* `written` is empty if the value has no place of its own here. */
static void cut(km_stencil *self, const km_secret_spec *secret, km_slice value, km_slice written,
                claim wanted) {
    value = km_slice_trim(km_without_mark(value)); /* as km_secret_new takes it */
    if (value.len == 0)
        return;
    size_t index = 0;
    while (index < self->value_count && (self->values[index].secret != secret ||
                                         !km_slice_eq(km_buffer_slice(&self->values[index].text), value)))
        index++;
    if (index == self->value_count) {
        add_value(self, secret, km_task_loads(self->policy, self->task, secret));
        km_buffer_add(&self->values[index].text, value);
        cut_copies(self, index, value);
        cut_whole_values(self, index);
    }
    if (written.len > 0)
        add_hole(self, written, index, wanted);
    if (!km_slice_eq(written, value))
        cut_copies(self, index, written);
}

void km_stencil_cut_value(km_stencil *stencil, const km_secret_spec *secret, km_slice value) {
    cut(stencil, secret, value, (km_slice){0}, COPY);
}

/* Also where a later line overrides it: that is likely a key as well. */
static void cut_variable(km_stencil *self, const km_secret_spec *secret, const char *name) {
    km_slice rest = self->text;
    for (km_dotenv_entry entry; km_dotenv_next(&rest, &entry);) {
        if (!km_slice_eq(entry.name, km_slice_of(name)))
            continue;
        KM_AUTO(km_buffer_drop) km_buffer value = {.is_sensitive = true};
        decode_entry(&entry, &value);
        cut(self, secret, km_buffer_slice(&value), entry.raw, NAMED_PLACE);
    }
}

static void cut_member(km_stencil *self, const km_secret_spec *secret, const char *pointer, claim wanted) {
    km_slice written = km_json_text_find(self->text, km_slice_of(pointer));
    if (!km_slice_starts(written, KM_SLICE("\"")))
        return;
    KM_AUTO(km_buffer_drop) km_buffer value = {.is_sensitive = true};
    km_json_text_decode(written, &value);
    cut(self, secret, km_buffer_slice(&value), inside_quotes(written), wanted);
}

KM_RESULT km_stencil_cut_source(km_stencil *stencil, const km_secret_spec *secret, const km_source *source,
                                km_error *err) {
    if (source->items.count == 0)
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "all of it is the key of %s", secret->name);
    if (stencil->is_json != (source->kind != KM_SOURCE_DOTENV))
        return km_fail(err, KM_E_SECRET_UNAVAILABLE, "%s reads it in another format", secret->name);
    for (size_t i = 0; i < source->key_count; i++)
        if (stencil->is_json)
            cut_member(stencil, secret, source->items.items[i],
                       i < source->named_count ? NAMED_PLACE : IMPLIED_PLACE);
        else
            cut_variable(stencil, secret, source->items.items[i]);
    return KM_OK;
}

bool km_stencil_has_named_key(const km_stencil *stencil) {
    for (size_t i = 0; i < stencil->hole_count; i++)
        if (stencil->holes[i].claim == NAMED_PLACE)
            return true;
    return false;
}

static bool is_token_name(km_slice string) {
    static const char *const names[] = {"accessToken", "access_token", "refreshToken", "refresh_token",
                                        "idToken",     "id_token",     "clientSecret", "client_secret"};
    for (size_t i = 0; i < KM_COUNT(names); i++)
        if (km_slice_eq_nocase(inside_quotes(string), km_slice_of(names[i])))
            return true;
    return false;
}

/* Their values stay with the keeper, since they may be other tasks' keys. */
void km_stencil_cut_tokens(km_stencil *stencil, const km_secret_spec *secret) {
    size_t unloaded = add_value(stencil, secret, false);
    km_slice rest = stencil->text;
    for (km_slice name = {0}, string; (string = km_json_text_next_string(&rest)).len > 0; name = string) {
        if (name.len == 0 || !is_token_name(name) || inside_quotes(string).len == 0)
            continue;
        km_slice between = km_slice_skip((km_slice){name.ptr, (size_t)(string.ptr - name.ptr)}, name.len);
        if (km_slice_eq(km_slice_trim(between), KM_SLICE(":")))
            add_hole(stencil, inside_quotes(string), unloaded, NOT_LOADED);
    }
}

static int compare_holes(const void *first, const void *second) {
    const hole *a = first;
    const hole *b = second;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    return a->claim != b->claim ? (int)a->claim - (int)b->claim
                                : (a->value > b->value) - (a->value < b->value);
}

void km_stencil_pack(km_stencil *stencil, km_buffer *out) {
    if (stencil->hole_count > 1)
        qsort(stencil->holes, stencil->hole_count, sizeof(hole), compare_holes);
    out->is_sensitive = true;
    size_t done = 0;
    for (size_t i = 0; i < stencil->hole_count; i++) {
        const hole *each = &stencil->holes[i];
        const cut_value *value = &stencil->values[each->value];
        if (each->start >= done) {
            km_piece_add(out, km_slice_skip(km_slice_take(stencil->text, each->start), done));
            km_piece_add(out, km_slice_of(value->secret->name));
            km_piece_add(out, value->is_loaded ? km_buffer_slice(&value->text) : (km_slice){0});
        }
        done = KM_MAX(done, each->end);
    }
    km_piece_add(out, km_slice_skip(stencil->text, done));
}

void km_stencil_drop(km_stencil *stencil) {
    for (size_t i = 0; i < stencil->value_count; i++)
        km_buffer_drop(&stencil->values[i].text);
    free(stencil->values);
    free(stencil->holes);
}
