/* A rule's `git`. */
#include "rules/git/rule.h"
#include "rules/parse/fields.h"
#include "rules/parse/values.h"

enum { MAX_LISTING = 160 };

static KM_RESULT check_pattern(km_slice text, km_error *err) {
    if (!km_slice_starts(text, KM_SLICE("refs/")))
        return km_fail(
            err, KM_E_POLICY,
            "'push' takes whole names of refs, such as refs/heads/main or refs/tags/v*, not '%.*s'",
            KM_QUOTED(text));
    KM_AUTO(km_buffer_drop) km_buffer example = {0};
    for (size_t i = 0; i < text.len; i++)
        km_buffer_add_byte(&example, (char)(text.ptr[i] == '*' ? 'x' : text.ptr[i]));
    if (!km_is_ref_name(km_buffer_slice(&example)))
        return km_fail(err, KM_E_POLICY, "'%.*s' matches no name that git allows; the wildcards are * and **",
                       KM_QUOTED(text));
    if (text.len > KM_GLOB_TEXT_MAX)
        return km_fail(err, KM_E_POLICY, "a ref in 'push' has at most %d bytes", KM_GLOB_TEXT_MAX);
    return KM_OK;
}

static const char *extend_listing(km_arena *arena, const char *listing, km_slice text) {
    const km_slice more = KM_SLICE(" and more");
    if (listing == NULL)
        return km_arena_text(arena, text);
    if (km_slice_ends(km_slice_of(listing), more))
        return listing;
    return strlen(listing) + text.len > MAX_LISTING
               ? km_arena_format(arena, "%s%s", listing, more.ptr)
               : km_arena_format(arena, "%s, %.*s", listing, KM_SLICE_ARGS(text));
}

static KM_RESULT read_ref(km_builder *builder, km_slice text, km_error *err) {
    km_git_rule *git = (km_git_rule *)builder->rule->git;
    KM_TRY(check_pattern(text, err));
    km_glob glob = km_glob_for_names(builder->arena, km_slice_skip(text, KM_REFS_PREFIX.len));
    KM_APPEND(builder->arena, git->push, git->push_count, glob);
    git->listing = extend_listing(builder->arena, git->listing, text);
    return KM_OK;
}

KM_RESULT km_read_git_rule(km_builder *builder, const km_node *node, km_error *err) {
    static const km_field fields[] = {{"push", .text = read_ref, .flags = KM_LIST}};
    KM_TRY(km_rule_add_condition(builder, KM_CONDITION_GIT, err));
    if (node->kind == KM_NODE_TEXT)
        return km_fail(
            err, KM_E_POLICY,
            "'git' is {} to allow fetches, or as in {push: [\"refs/heads/agent/*\"]} for pushes too");
    builder->rule->git = KM_ARENA_NEW(builder->arena, km_git_rule);
    return km_read_fields(builder, node, "'git'", fields, KM_COUNT(fields), err);
}
