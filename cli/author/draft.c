#include "cli/author/draft.h"

#include "cli/author/flow_text.h"
#include "cli/author/splice.h"
#include "cli/author/yaml_text.h"

/* Each key of a path may need to be made, or copied from an alias, and the last to become a list. */
enum { MAX_STEPS = 32 };

typedef struct {
    km_key_path path;
    const km_draft_entry *entries;
    size_t count;
    bool is_list;
    bool is_made;
    size_t final_count; /* of the list, once it is made */
} change;

/* Goes as far as the keys lead, or to a node that an alias has a part in. Moves `path` past those keys. */
static km_spot follow(const km_page *page, km_key_path *path, bool stops_at_alias) {
    km_spot spot = {NULL, page->root};
    for (; **path != NULL && !(stops_at_alias && (spot.node->is_alias || spot.node->is_aliased)); ++*path) {
        const km_node *next = km_node_get(spot.node, **path);
        if (next == NULL)
            break;
        spot = (km_spot){spot.node, next};
    }
    return spot;
}

static KM_RESULT refuse(const km_page *page, const km_node *node, const char *why, km_error *err) {
    return km_fail(err, KM_E_POLICY, "%s:%u:%u: cannot add to this value: %s", page->file.name,
                   node->position.line, node->position.column, why);
}

static KM_RESULT in_dialect(km_page *page, km_draft_entry entry, km_draft_entry *out, km_error *err) {
    *out = entry;
    if (!page->is_json)
        return KM_OK;
    const km_node *value = NULL;
    km_position at;
    KM_TRY(km_document_read(&page->arena, &(km_policy_file){.text = km_slice_of(entry.value)}, &value, &at,
                            err));
    KM_AUTO(km_buffer_drop) km_buffer json = {0};
    km_flow_add(&json, value, true);
    *out = (km_draft_entry){km_arena_text(&page->arena, km_buffer_slice(&json)), NULL};
    return KM_OK;
}

static KM_RESULT add_key(km_page *page, km_spot spot, const char *key, km_draft_entry entry, km_error *err) {
    KM_TRY(in_dialect(page, entry, &entry, err));
    KM_AUTO(km_buffer_drop) km_buffer pair = {0};
    (page->is_json ? km_yaml_add_quoted : km_yaml_add_scalar)(&pair, km_slice_of(key));
    km_buffer_format(&pair, ": %s", entry.value);
    km_splice_items(page, spot, KM_NODE_MAP, &(km_draft_entry){km_buffer_text(&pair), entry.comment}, 1);
    return KM_OK;
}

static KM_RESULT add_entries(km_page *page, km_spot spot, change *wanted, km_error *err) {
    km_draft_entry *entries = km_arena_alloc(&page->arena, wanted->count + 1, sizeof *entries);
    for (size_t i = 0; i < wanted->count; i++)
        KM_TRY(in_dialect(page, wanted->entries[i], &entries[i], err));
    if (wanted->count > 0)
        km_splice_items(page, spot, KM_NODE_LIST, entries, wanted->count);
    wanted->is_made = true;
    wanted->final_count = spot.node->count + wanted->count;
    return KM_OK;
}

static void copy_alias(km_page *page, const km_node *alias) {
    KM_AUTO(km_buffer_drop) km_buffer copy = {0};
    km_flow_add(&copy, alias, false);
    km_page_replace(page, km_page_start(page, alias), km_page_end(page, alias), km_buffer_text(&copy), 0);
}

/* Makes the change, or one edit that brings it nearer. */
static KM_RESULT take_step(km_page *page, change *wanted, km_error *err) {
    km_key_path rest = wanted->path;
    km_spot spot = follow(page, &rest, true);
    const km_node *node = spot.node;
    bool is_at_end = rest[0] == NULL;
    if (is_at_end && !wanted->is_list)
        return refuse(page, node, "it is there already", err);
    if (is_at_end && (node->kind == KM_NODE_TEXT || node->kind == KM_NODE_MAP)) {
        km_splice_wrap(page, spot);
        return KM_OK;
    }
    if (node->is_alias) {
        copy_alias(page, node);
        return KM_OK;
    }
    if (node->is_aliased)
        return refuse(page, node, "an alias shares it, and would get the addition too; write the alias out",
                      err);
    if (is_at_end)
        return add_entries(page, spot, wanted, err);
    if (node->kind != KM_NODE_MAP && (node->kind != KM_NODE_EMPTY || spot.parent == NULL))
        return refuse(page, node, "it is not a map", err);
    wanted->is_made = rest[1] == NULL && !wanted->is_list;
    km_draft_entry empty = {rest[1] == NULL ? "[]" : "{}", NULL};
    return add_key(page, spot, rest[0], wanted->is_made ? wanted->entries[0] : empty, err);
}

static bool is_same(const km_node *old, const km_node *new) {
    if (new == NULL)
        return false;
    KM_AUTO(km_buffer_drop) km_buffer before = {0};
    KM_AUTO(km_buffer_drop) km_buffer after = {0};
    km_flow_add(&before, old, false);
    km_flow_add(&after, new, false);
    return km_slice_eq(km_buffer_slice(&before), km_buffer_slice(&after));
}

/* `except` is the key of a value that may differ, or NULL. */
static bool starts_alike(const km_node *old, const km_node *new, const char *except) {
    new = new->first;
    for (old = old->first; old != NULL; old = old->next, new = new->next) {
        if (new == NULL || (old->key != NULL && !is_same(old->key, new->key)))
            return false;
        bool may_differ =
            except != NULL && old->key != NULL && km_slice_eq(old->key->text, km_slice_of(except));
        if (!may_differ && !is_same(old, new))
            return false;
    }
    return true;
}

/* YAML has too many layouts to trust an edit unread. */
static bool differs_only_by(const km_node *old, const km_node *new, const change *wanted) {
    for (km_key_path key = wanted->path; *key != NULL; key++) {
        if (old != NULL && !starts_alike(old, new, *key))
            return false;
        old = old != NULL ? km_node_get(old, *key) : NULL;
        new = km_node_get(new, *key);
        if (new == NULL)
            return false;
    }
    if (wanted->is_list && new->count != wanted->final_count)
        return false;
    bool was_lone = old != NULL && (old->kind == KM_NODE_TEXT || old->kind == KM_NODE_MAP);
    return old == NULL || (was_lone ? is_same(old, new->first) : starts_alike(old, new, NULL));
}

static KM_RESULT make_change(km_draft *draft, change wanted, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    KM_AUTO(km_page_drop) km_page original = {0};
    KM_TRY(km_page_open(&original, draft->name, &draft->text, err));
    km_buffer_add(&text, km_buffer_slice(&draft->text));
    for (int step = 0; step < MAX_STEPS; step++) {
        KM_AUTO(km_page_drop) km_page page = {0};
        km_status opened = km_page_open(&page, draft->name, &text, err);
        if (km_failed(opened) && km_buffer_len(&text) > KM_POLICY_MAX_BYTES)
            return opened;
        if (km_failed(opened) || (wanted.is_made && !differs_only_by(original.root, page.root, &wanted)))
            break;
        if (wanted.is_made) {
            km_buffer_clear(&draft->text);
            km_buffer_add(&draft->text, km_buffer_slice(&text));
            return KM_OK;
        }
        KM_TRY(take_step(&page, &wanted, err));
    }
    KM_AUTO(km_buffer_drop) km_buffer place = {0};
    for (km_key_path key = wanted.path; *key != NULL; key++)
        km_buffer_format(&place, "%s%s", key > wanted.path ? "." : "", *key);
    return km_fail(err, KM_E_USAGE,
                   "cannot add to %s in %s as it is laid out; write that part in block style",
                   km_buffer_text(&place), draft->name);
}

KM_RESULT km_draft_append(km_draft *draft, km_key_path path, const km_draft_entry *entries, size_t count,
                          km_error *err) {
    return make_change(draft, (change){.path = path, .entries = entries, .count = count, .is_list = true},
                       err);
}

KM_RESULT km_draft_set(km_draft *draft, km_key_path path, km_draft_entry entry, km_error *err) {
    return make_change(draft, (change){.path = path, .entries = &entry, .count = 1}, err);
}

bool km_draft_has(const km_draft *draft, km_key_path path) {
    KM_AUTO(km_page_drop) km_page page = {0};
    km_buffer unchanged = draft->text;
    km_error err;
    if (km_failed(km_page_open(&page, draft->name, &unchanged, &err)))
        return false;
    follow(&page, &path, false);
    return path[0] == NULL;
}

void km_draft_add_heading(km_draft *draft, const char *comment) {
    KM_AUTO(km_page_drop) km_page page = {0};
    KM_AUTO(km_buffer_drop) km_buffer line = {0};
    km_error err;
    km_yaml_add_comment(&line, km_slice_of(comment));
    if (!km_failed(km_page_open(&page, draft->name, &draft->text, &err)) && !page.is_json)
        km_page_insert_lines(&page, 1, km_buffer_text(&line), 0);
}

void km_draft_drop(km_draft *draft) {
    km_buffer_drop(&draft->text);
}
