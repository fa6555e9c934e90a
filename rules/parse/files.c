/* `files`, and the options that add to it. */
#include "base/project_home.h"
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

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
    current(builder)->home =
        km_arena_format(builder->arena, KM_PROJECT_HOME_MARK "%.*s", KM_SLICE_ARGS(text));
    return KM_OK;
}

KM_RESULT km_read_home(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field per_project = {"per_project", .text = read_per_project, .flags = KM_REQUIRED};
    if (node->kind == KM_NODE_MAP)
        return km_read_fields(builder, node, "'home'", &per_project, 1, err);
    return km_read_field(builder, node, &(km_field){"home", .text = km_set_home, .flags = KM_PATH}, err);
}

KM_RESULT km_read_files(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {
        {"read", .text = add_readable, .flags = KM_LIST | KM_PATH},
        {"write", .text = add_writable, .flags = KM_LIST | KM_PATH},
        {"hide", .text = add_hidden, .flags = KM_LIST | KM_PATH},
        {"home", .node = km_read_home},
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
