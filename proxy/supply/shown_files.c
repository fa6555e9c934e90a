#include "proxy/supply/shown_files.h"

#include "base/control/message.h"
#include "base/memory.h"

enum { SPARE_FAKE_BYTES = 32 };

bool km_task_shows_files(const km_policy *policy, const km_task *task) {
    for (size_t i = 0; i < km_policy_source_count(policy); i++) {
        const km_secret_spec *secret = NULL;
        if (km_source_is_shown(km_policy_source(policy, i, &secret)) && km_task_loads(policy, task, secret))
            return true;
    }
    return false;
}

/* The fake of a key that the run doesn't have opens nothing. */
static void add_fake(const km_keyring *keyring, km_slice name, km_slice value, km_buffer *out) {
    for (size_t i = 0; i < keyring->concealed_count; i++) {
        const km_concealed *entry = &keyring->concealed[i];
        if (km_slice_eq(km_slice_of(entry->spec->name), name) &&
            km_secret_describe(entry->real).len == value.len && km_secret_is_in(entry->real, value)) {
            km_buffer_add(out, entry->fake);
            return;
        }
    }
    KM_AUTO(km_free_drop) char *label = km_format("%.*s, not loaded", KM_SLICE_ARGS(name));
    KM_AUTO(km_free_drop)
    char *fake = km_fake_make(keyring->seed, label, (km_secret_shape){.prefix = "", .len = SPARE_FAKE_BYTES});
    km_buffer_add_text(out, fake);
}

static void replace_copies(const km_concealed *entry, km_buffer *text) {
    KM_AUTO(km_buffer_drop) km_buffer real = {0};
    km_secret_emit(entry->real, &real);
    km_slice value = km_buffer_slice(&real);
    km_slice rest = km_buffer_slice(text);
    km_buffer result = {.is_sensitive = true};
    for (const char *found;
         (found = rest.len > 0 ? memmem(rest.ptr, rest.len, value.ptr, value.len) : NULL) != NULL;) {
        km_buffer_add(&result, km_slice_take(rest, (size_t)(found - rest.ptr)));
        km_buffer_add(&result, entry->fake);
        rest = km_slice_skip(rest, (size_t)(found - rest.ptr) + value.len);
    }
    km_buffer_add(&result, rest);
    km_buffer_drop(text);
    *text = result;
}

/* The keeper doesn't know what the run has from other files and from commands. */
static void add_text(const km_keyring *keyring, km_slice piece, km_buffer *out) {
    KM_AUTO(km_buffer_drop) km_buffer text = {.is_sensitive = true};
    km_buffer_add(&text, piece);
    for (size_t i = 0; i < keyring->concealed_count; i++)
        if (km_secret_describe(keyring->concealed[i].real).len >= KM_STENCIL_MIN_COPY_BYTES)
            replace_copies(&keyring->concealed[i], &text);
    km_buffer_add(out, km_buffer_slice(&text));
}

void km_stencil_fill(const km_keyring *keyring, km_slice stencil, km_buffer *out) {
    for (km_slice text, name, value; km_piece_next(&stencil, &text);) {
        add_text(keyring, text, out);
        if (km_piece_next(&stencil, &name) && km_piece_next(&stencil, &value))
            add_fake(keyring, name, value, out);
    }
}

KM_RESULT km_shown_files_fill(const km_keyring *keyring, km_slice answer, json_t *files, km_error *err) {
    while (answer.len > 0) {
        km_slice path, encoding, stencil;
        if (!km_piece_next(&answer, &path) || !km_piece_next(&answer, &encoding) || encoding.len != 1 ||
            !km_piece_next(&answer, &stencil))
            return km_fail(err, KM_E_SYSTEM, "the keeper's answer is no list of files");
        KM_AUTO(km_buffer_drop) km_buffer text = {0};
        KM_AUTO(km_buffer_drop) km_buffer saved = {0};
        km_stencil_fill(keyring, stencil, &text);
        km_encoding_encode((km_encoding)encoding.ptr[0], km_buffer_slice(&text), &saved);
        json_array_append_new(files,
                              km_must(json_pack("{s:o, s:o}", "path", km_json_from_bytes(path), "content",
                                                km_json_from_bytes(km_buffer_slice(&saved)))));
    }
    return KM_OK;
}
