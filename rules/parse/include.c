/* The policy's files: its own, and those that `include` adds. */
#include <libgen.h>
#include <utlist.h>

#include "rules/parse/values.h"

KM_RESULT km_add_part(km_builder *builder, const km_policy_file *file, km_error *err) {
    km_part *part = KM_ARENA_NEW(&builder->scratch, km_part);
    part->file = *file;
    LL_APPEND_ELEM(builder->parts, builder->last_part, part);
    builder->last_part = part;
    km_index_put(&builder->parts_by_path, &builder->scratch, km_slice_of(file->path), part);
    KM_TRY(km_document_read(&builder->scratch, &part->file, &part->root, &builder->at, err));
    builder->total_bytes += KM_MAX(file->text.len, part->root->expanded_bytes);
    if (part != builder->parts && builder->total_bytes > KM_POLICY_MAX_BYTES)
        return km_fail(err, KM_E_POLICY, "with this file, the policy is over the limit of 8 MiB");
    return KM_OK;
}

static const char *folder_of(km_builder *builder, const char *path) {
    return dirname(km_arena_text(&builder->scratch, km_slice_of(path)));
}

km_slice km_path_from_policy(const km_builder *builder, const char *path) {
    km_slice folder = km_slice_of(builder->file->path);
    while (folder.len > 0 && folder.ptr[folder.len - 1] != '/')
        folder.len--;
    km_slice whole = km_slice_of(path);
    return km_slice_starts(whole, folder) ? km_slice_skip(whole, folder.len) : whole;
}

/* Errors name it from where they name the policy, so that an editor finds both. */
static const char *name_of(km_builder *builder, const char *path) {
    km_slice rest = km_path_from_policy(builder, path);
    const char *name = builder->file->name;
    const char *slash = strrchr(name, '/');
    int folder_len = slash != NULL && !km_slice_starts(rest, KM_SLICE("/")) ? (int)(slash + 1 - name) : 0;
    return km_arena_format(&builder->scratch, "%.*s%.*s", folder_len, name, KM_SLICE_ARGS(rest));
}

/* Returns the policy's own copy. */
static const char *note_steering(km_builder *builder, const char *path) {
    const char *kept = km_index_get(&builder->steering, km_slice_of(path));
    if (kept != NULL)
        return kept;
    kept = km_arena_text(builder->arena, km_slice_of(path));
    km_index_put(&builder->steering, &builder->scratch, km_slice_of(kept), kept);
    km_arena_add_string(builder->arena, &builder->policy->files, kept);
    return kept;
}

static KM_RESULT add_file(km_builder *builder, const char *path, km_error *err) {
    km_includer *includer = builder->options->includer;
    km_position pattern_at = builder->at;
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_TRY(includer->read(includer, path, &text, err));
    km_policy_file file = {{km_arena_text(&builder->scratch, km_buffer_slice(&text)), km_buffer_len(&text)},
                           name_of(builder, path),
                           note_steering(builder, path),
                           builder->file->home};
    KM_TRY(km_add_part(builder, &file, err));
    builder->at = pattern_at;
    return KM_OK;
}

/* Each of these would match nothing, and nobody would be told. */
static KM_RESULT check_pattern(km_slice text, km_error *err) {
    if (km_slice_contains(text, KM_SLICE("**")) || km_slice_has(text, '{') || km_slice_has(text, '\\') ||
        km_slice_has(text, '$') || km_slice_ends(text, KM_SLICE("/")))
        return km_fail(
            err, KM_E_POLICY,
            "'include' takes paths of files, with *, ? or [...] within a name, as in tenants/*.yaml; "
            "it has no **, braces, backslashes or variables, unlike '%.*s'",
            KM_QUOTED(text));
    return KM_OK;
}

KM_RESULT km_include(km_builder *builder, km_slice text, km_error *err) {
    km_includer *includer = builder->options->includer;
    KM_TRY(check_pattern(text, err));
    if (includer == NULL)
        return km_fail(err, KM_E_POLICY, "no other file can be included here");
    const char *folder = text.ptr[0] == '/' ? "/" : folder_of(builder, builder->file->path);
    if (text.ptr[0] == '~') {
        km_slice home = km_slice_cut(&text, '/');
        KM_TRY(km_parse_file_path(builder, home, &folder, err));
    }
    KM_AUTO(km_strings_drop) km_strings paths = {0};
    KM_AUTO(km_strings_drop) km_strings searched = {0};
    KM_TRY(includer->find(includer, folder, km_arena_text(&builder->scratch, text), &paths, &searched, err));
    for (size_t i = 0; i < searched.count; i++)
        note_steering(builder, searched.items[i]);
    for (size_t i = 0; i < paths.count; i++)
        if (km_index_get(&builder->parts_by_path, km_slice_of(paths.items[i])) == NULL)
            KM_TRY(add_file(builder, paths.items[i], err));
    return KM_OK;
}

KM_RESULT km_refuse_repeat(const char *what, const km_node *earlier, km_error *err) {
    km_position at = earlier->key->position;
    return km_fail(err, KM_E_POLICY, "the %s %s is already defined at %s:%u:%u", what, earlier->key->text.ptr,
                   at.file->name, at.line, at.column);
}

/* This catches a tenant's file that was copied from another's. It can't stop one that means harm, which could
 * define a secret of its own from the same source. */
bool km_part_is_tenants(const km_builder *builder, const km_part *part) {
    return part != builder->parts && part->has_tasks;
}

KM_RESULT km_check_secret_owner(const km_builder *builder, km_slice name, km_error *err) {
    const km_node *secret = km_index_get(&builder->secret_nodes, name);
    bool is_from_option = builder->layer.node == NULL;
    if (is_from_option)
        return KM_OK;
    const km_part *owner = km_part_of(secret);
    const km_part *user = km_part_of(builder->definition->node);
    if (owner == user || user == builder->parts || !km_part_is_tenants(builder, owner))
        return KM_OK;
    return km_fail(
        err, KM_E_POLICY,
        "the secret %.*s belongs to the tasks of %s, so %s in %s can't have it; to share it, define it in "
        "the main policy or in a file with no tasks",
        KM_SLICE_ARGS(name), owner->file.name, builder->draft->task->title, user->file.name);
}
