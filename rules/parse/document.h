/* A YAML document as a tree, within the limits of a policy. */
#pragma once

#include "rules/arena.h"
#include "rules/policy.h"

typedef struct {
    unsigned line, column; /* from 1 */
    const km_policy_file *file;
} km_position;

typedef enum { KM_NODE_EMPTY, KM_NODE_TEXT, KM_NODE_LIST, KM_NODE_MAP } km_node_kind;

typedef struct km_node {
    km_node_kind kind;
    km_position position;
    bool is_bare;                /* a scalar without quotes */
    km_slice text;               /* of a scalar, as written; it holds no NUL */
    const struct km_node *key;   /* if it is a value in a map; no two keys of a map are the same */
    const struct km_node *first; /* of the `count` items of a list, or values of a map */
    const struct km_node *next;
    size_t count;
    unsigned expanded_bytes, levels;
    /* How it is written, for whoever edits the text. */
    unsigned end_line, end_column; /* just past its last character */
    unsigned indent;               /* of a block map's keys */
    bool is_flow, is_alias, is_aliased;
} km_node;

/* On failure `at` is where the cause is. */
KM_RESULT km_document_read(km_arena *arena, const km_policy_file *file, const km_node **root, km_position *at,
                           km_error *err);
/* The value under `key`, or NULL; also if the node is no map. */
const km_node *km_node_get(const km_node *map, const char *key);

/* Can it be a command's argument? There `null` and `~` are words like any other, and so is "". */
static inline bool km_node_is_word(const km_node *node) {
    return node->kind == KM_NODE_TEXT || (node->kind == KM_NODE_EMPTY && node->text.len > 0);
}
