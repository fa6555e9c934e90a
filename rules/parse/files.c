/* `files`, and the options that add to it. */
#include <limits.h>

#include "base/project_home.h"
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

enum { MAX_SEEDS = 16, MAX_SEED_BYTES = 4096 };

static km_files_scope *current(const km_builder *builder) {
    return &builder->draft->task->files;
}

static KM_RESULT add_path(km_builder *builder, km_strings *list, km_slice text, km_error *err) {
    const char *path = NULL;
    KM_TRY(km_parse_sandbox_path(builder, text, &path, err));
    km_arena_add_string(builder->arena, list, path);
    return KM_OK;
}

static KM_RESULT add_readable(km_builder *builder, km_slice text, km_error *err) {
    return add_path(builder, &current(builder)->read, text, err);
}

static KM_RESULT add_writable(km_builder *builder, km_slice text, km_error *err) {
    return add_path(builder, &current(builder)->write, text, err);
}

static KM_RESULT add_hidden(km_builder *builder, km_slice text, km_error *err) {
    return add_path(builder, &current(builder)->hide, text, err);
}

KM_RESULT km_set_home(km_builder *builder, km_slice text, km_error *err) {
    const char *path = NULL;
    KM_TRY(km_parse_sandbox_path(builder, text, &path, err));
    current(builder)->home = (char *)path;
    return KM_OK;
}

static KM_RESULT read_per_project(km_builder *builder, km_slice text, km_error *err) {
    KM_TRY(km_check_label(text, "the name under 'per_project'", err));
    if (text.ptr[0] == '.')
        return km_fail(err, KM_E_POLICY, "the name under 'per_project' can't start with a dot");
    /* One caller may run several tenants' tasks in one folder. No name has an @. */
    const char *task = builder->draft->task->name;
    bool is_default = strcmp(task, KM_DEFAULT_TASK) == 0;
    current(builder)->home =
        km_arena_format(builder->arena, KM_PROJECT_HOME_MARK "%.*s%s%s", KM_SLICE_ARGS(text),
                        is_default ? "" : "@", is_default ? "" : task);
    return KM_OK;
}

KM_RESULT km_read_home(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field per_project = {"per_project", .text = read_per_project, .flags = KM_REQUIRED};
    if (node->kind == KM_NODE_MAP)
        return km_read_fields(builder, node, "'home'", &per_project, 1, err);
    return km_read_field(builder, node, &(km_field){"home", .text = km_set_home, .flags = KM_PATH}, err);
}

void km_add_seed(km_builder *builder, const char *path, const char *text, bool replaces) {
    km_strings *seed = &current(builder)->seed;
    for (size_t i = 0; i < seed->count; i += 2)
        if (strcmp(seed->items[i], path) == 0) {
            seed->items[i + 1] = replaces ? (char *)text : seed->items[i + 1];
            return;
        }
    km_arena_add_string(builder->arena, seed, path);
    km_arena_add_string(builder->arena, seed, text);
}

static bool stays_in_home(km_slice path) {
    bool stays =
        path.len > 0 && path.len < NAME_MAX && path.ptr[0] != '~' && !km_slice_ends(path, KM_SLICE("/"));
    while (stays && path.len > 0) {
        km_slice name = km_slice_cut(&path, '/');
        stays = !km_slice_starts(KM_SLICE(".."), name);
    }
    return stays;
}

KM_RESULT km_read_seed(km_builder *builder, const km_node *node, km_error *err) {
    if (!stays_in_home(node->key->text))
        return km_fail(err, KM_E_POLICY,
                       "'seed' names files from the home, as in .config/app.toml, with no ~ or ..");
    if (node->kind != KM_NODE_TEXT)
        return km_fail(err, KM_E_POLICY, "a file under 'seed' takes its text; put that in quotes");
    if (builder->preset == NULL &&
        (node->text.len > MAX_SEED_BYTES || current(builder)->seed.count / 2 >= MAX_SEEDS))
        return km_fail(err, KM_E_POLICY, "'seed' has at most %d files, of 4 KiB each", MAX_SEEDS);
    km_add_seed(builder, km_arena_text(builder->arena, node->key->text),
                km_arena_text(builder->arena, node->text), builder->preset == NULL);
    return KM_OK;
}

KM_RESULT km_read_files(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {
        {"read", .text = add_readable, .flags = KM_LIST | KM_PATH},
        {"write", .text = add_writable, .flags = KM_LIST | KM_PATH},
        {"hide", .text = add_hidden, .flags = KM_LIST | KM_PATH},
        {"home", .node = km_read_home},
        {"seed", .node = km_read_seed, .flags = KM_NAMED},
    };
    return km_read_fields(builder, node, "'files'", fields, KM_COUNT(fields), err);
}

/* An option has the last word on a path that the policy puts in the other list. */
static KM_RESULT move_path(km_builder *builder, km_strings *from, km_strings *to, km_slice text,
                           km_error *err) {
    KM_TRY(add_path(builder, to, text, err));
    km_strings kept = {0};
    if (!km_strings_has(from, to->items[to->count - 1]))
        return KM_OK;
    for (size_t i = 0; i < from->count; i++)
        if (strcmp(from->items[i], to->items[to->count - 1]) != 0)
            km_arena_add_string(builder->arena, &kept, from->items[i]);
    *from = kept;
    return KM_OK;
}

KM_RESULT km_make_readable(km_builder *builder, km_slice text, km_error *err) {
    return move_path(builder, &current(builder)->write, &current(builder)->read, text, err);
}

KM_RESULT km_make_writable(km_builder *builder, km_slice text, km_error *err) {
    return move_path(builder, &current(builder)->read, &current(builder)->write, text, err);
}
