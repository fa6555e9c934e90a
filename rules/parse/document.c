#include "rules/parse/document.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"
#include "rules/index.h"
#include "rules/parse/syntax_error.h"

enum { MAX_LEVELS = 32 };

/* A list or map whose end has not come yet. */
typedef struct {
    km_node *node, *last;
    const km_node *key; /* waiting for its value */
    const char *anchor;
} open_node;

typedef struct {
    km_arena *arena;
    km_position *at;
    yaml_mark_t event_end;
    km_index anchors;
    open_node open[MAX_LEVELS];
    size_t depth;
    size_t expanded_bytes;
    const km_node *root;
} tree;

static void end_with_event(const tree *doc, km_node *node) {
    node->end_line = (unsigned)doc->event_end.line + 1;
    node->end_column = (unsigned)doc->event_end.column + 1;
}

static km_node *new_node(tree *doc, km_node_kind kind) {
    km_node *node = KM_ARENA_NEW(doc->arena, km_node);
    *node = (km_node){.kind = kind, .position = *doc->at, .expanded_bytes = 1};
    return node;
}

static const char *keep(tree *doc, const yaml_char_t *anchor) {
    return anchor != NULL ? km_arena_text(doc->arena, km_slice_of((const char *)anchor)) : NULL;
}

/* An alias shares its anchor's nodes, but whoever reads the tree walks them each time. */
static KM_RESULT admit(tree *doc, const km_node *node, const yaml_char_t *tag, km_error *err) {
    if (tag != NULL)
        return km_fail(err, KM_E_POLICY, "a policy has no YAML tags; quote a value that starts with !");
    if (doc->depth + node->levels > MAX_LEVELS)
        return km_fail(err, KM_E_POLICY, "the policy is nested deeper than the limit of %d levels",
                       MAX_LEVELS);
    doc->expanded_bytes += node->expanded_bytes;
    if (doc->expanded_bytes > KM_POLICY_MAX_BYTES)
        return km_fail(err, KM_E_POLICY, "with its aliases expanded, the policy is over the limit of 8 MiB");
    return KM_OK;
}

static KM_RESULT check_key(const km_node *key, km_error *err) {
    if (key->kind == KM_NODE_LIST || key->kind == KM_NODE_MAP)
        return km_fail(err, KM_E_POLICY, "a key must be text; quote one that starts with [ or {");
    if (km_slice_eq(key->text, KM_SLICE("<<")))
        return km_fail(err, KM_E_POLICY,
                       "a policy has no merge keys (<<); an alias can stand for a whole value");
    return KM_OK;
}

/* Gives a finished node to its parent. Only now is its anchor known, so no node can contain itself. */
static KM_RESULT attach(tree *doc, km_node *node, const char *anchor, km_error *err) {
    if (anchor != NULL)
        km_index_put(&doc->anchors, doc->arena, km_slice_of(anchor), node);
    if (doc->depth == 0) {
        doc->root = node;
        return KM_OK;
    }
    open_node *parent = &doc->open[doc->depth - 1];
    parent->node->expanded_bytes += node->expanded_bytes;
    parent->node->levels = KM_MAX(parent->node->levels, node->levels + 1);
    if (parent->node->kind == KM_NODE_MAP && parent->key == NULL) {
        parent->key = node;
        *doc->at = node->position;
        return check_key(node, err);
    }
    node->key = parent->key;
    node->next = NULL;
    *(parent->last != NULL ? &parent->last->next : &parent->node->first) = node;
    parent->node->count++;
    parent->last = node;
    parent->key = NULL;
    return KM_OK;
}

static bool spells_nothing(km_slice text) {
    return text.len == 0 || km_slice_eq(text, KM_SLICE("~")) || km_slice_eq_nocase(text, KM_SLICE("null"));
}

static KM_RESULT add_scalar(tree *doc, const yaml_event_t *event, km_error *err) {
    km_slice text = {(const char *)event->data.scalar.value, event->data.scalar.length};
    if (km_slice_has(text, '\0'))
        return km_fail(err, KM_E_POLICY, "this value holds a NUL character");
    bool is_bare = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    const char *slip =
        is_bare ? km_slip_in_bare_text(text, event->end_mark.line > event->start_mark.line) : NULL;
    if (slip != NULL)
        return km_fail(err, KM_E_POLICY, "%s", slip);
    km_node *node = new_node(doc, is_bare && spells_nothing(text) ? KM_NODE_EMPTY : KM_NODE_TEXT);
    node->is_bare = is_bare;
    node->text = (km_slice){km_arena_text(doc->arena, text), text.len};
    node->expanded_bytes += (unsigned)text.len;
    end_with_event(doc, node);
    KM_TRY(admit(doc, node, event->data.scalar.tag, err));
    return attach(doc, node, keep(doc, event->data.scalar.anchor), err);
}

static KM_RESULT add_alias(tree *doc, const char *anchor, km_error *err) {
    km_node *original = km_index_get(&doc->anchors, km_slice_of(anchor));
    if (original == NULL)
        return km_fail(err, KM_E_POLICY,
                       "no anchor &%.80s ends before this alias; quote a value that starts with *", anchor);
    km_node *node = new_node(doc, original->kind);
    *node = *original;
    node->position = *doc->at;
    node->is_alias = original->is_aliased = true;
    end_with_event(doc, node);
    KM_TRY(admit(doc, node, NULL, err));
    return attach(doc, node, NULL, err);
}

static KM_RESULT open_collection(tree *doc, km_node_kind kind, bool is_flow, const yaml_char_t *anchor,
                                 const yaml_char_t *tag, km_error *err) {
    km_node *node = new_node(doc, kind);
    node->levels = 1;
    node->is_flow = is_flow;
    node->indent = (unsigned)doc->event_end.column;
    KM_TRY(admit(doc, node, tag, err));
    doc->open[doc->depth++] = (open_node){.node = node, .anchor = keep(doc, anchor)};
    return KM_OK;
}

typedef struct {
    const km_node *node;
    size_t order;
} sorted_key;

static int compare_keys(const void *left, const void *right) {
    const sorted_key *a = left;
    const sorted_key *b = right;
    int by_text = strcmp(a->node->text.ptr, b->node->text.ptr);
    return by_text != 0 ? by_text : (a->order > b->order) - (a->order < b->order);
}

static KM_RESULT refuse_repeated_keys(tree *doc, const km_node *map, km_error *err) {
    KM_AUTO(km_free_drop) sorted_key *keys = km_resize(NULL, map->count, sizeof *keys);
    size_t count = 0;
    for (const km_node *value = map->first; value != NULL; value = value->next, count++)
        keys[count] = (sorted_key){value->key, count};
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < count; i++)
        if (km_slice_eq(keys[i - 1].node->text, keys[i].node->text)) {
            *doc->at = keys[i].node->position;
            return km_fail(err, KM_E_POLICY, "the key '%.80s' is repeated; it is first on line %u",
                           keys[i].node->text.ptr, keys[i - 1].node->position.line);
        }
    return KM_OK;
}

static KM_RESULT close_collection(tree *doc, km_error *err) {
    assert(doc->depth > 0); /* libyaml ends only what it has started */
    open_node closed = doc->open[--doc->depth];
    end_with_event(doc, closed.node);
    if (!closed.node->is_flow && closed.last != NULL) {
        closed.node->end_line = closed.last->end_line;
        closed.node->end_column = closed.last->end_column;
    }
    if (closed.node->kind == KM_NODE_MAP)
        KM_TRY(refuse_repeated_keys(doc, closed.node, err));
    return attach(doc, closed.node, closed.anchor, err);
}

static KM_RESULT add_event(tree *doc, const yaml_event_t *event, km_error *err) {
    km_position_move(doc->at, event->start_mark);
    doc->event_end = event->end_mark;
    switch (event->type) {
    case YAML_DOCUMENT_START_EVENT:
        return doc->root == NULL
                   ? KM_OK
                   : km_fail(err, KM_E_POLICY, "a second YAML document starts here; a policy is only one");
    case YAML_SCALAR_EVENT:
        return add_scalar(doc, event, err);
    case YAML_ALIAS_EVENT:
        return add_alias(doc, (const char *)event->data.alias.anchor, err);
    case YAML_SEQUENCE_START_EVENT:
        return open_collection(doc, KM_NODE_LIST,
                               event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE,
                               event->data.sequence_start.anchor, event->data.sequence_start.tag, err);
    case YAML_MAPPING_START_EVENT:
        return open_collection(doc, KM_NODE_MAP, event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE,
                               event->data.mapping_start.anchor, event->data.mapping_start.tag, err);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return close_collection(doc, err);
    default:
        return KM_OK;
    }
}

static KM_RESULT add_events(tree *doc, km_slice text, km_error *err) {
    KM_AUTO(yaml_parser_delete) yaml_parser_t parser = {0};
    if (!yaml_parser_initialize(&parser))
        km_out_of_memory();
    yaml_parser_set_input_string(&parser, (const unsigned char *)(text.len > 0 ? text.ptr : ""), text.len);
    for (;;) {
        KM_AUTO(yaml_event_delete) yaml_event_t event = {0};
        if (!yaml_parser_parse(&parser, &event)) {
            km_describe_syntax_error(&parser, text, doc->at, err);
            return (km_status){KM_E_POLICY};
        }
        if (event.type == YAML_STREAM_END_EVENT)
            return KM_OK;
        KM_TRY(add_event(doc, &event, err));
    }
}

KM_RESULT km_document_read(km_arena *arena, const km_policy_file *file, const km_node **root, km_position *at,
                           km_error *err) {
    tree doc = {.arena = arena, .at = at};
    *at = (km_position){1, 1, file};
    if (file->text.len > KM_POLICY_MAX_BYTES)
        return km_fail(err, KM_E_POLICY, "the policy is over the limit of 8 MiB");
    KM_TRY(add_events(&doc, file->text, err));
    *at = (km_position){1, 1, file};
    *root = doc.root != NULL ? doc.root : new_node(&doc, KM_NODE_EMPTY);
    return KM_OK;
}

const km_node *km_node_get(const km_node *map, const char *key) {
    for (const km_node *value = map->first; map->kind == KM_NODE_MAP && value != NULL; value = value->next)
        if (km_slice_eq(value->key->text, km_slice_of(key)))
            return value;
    return NULL;
}
