/* Reads a map by a table of its keys. A new key is a new row. */
#pragma once

#include "rules/parse/builder.h"

enum {
    KM_REQUIRED = 1 << 0,
    KM_LIST =
        1 << 1, /* the reader gets each item; a lone value is a list of one, and no value an empty list */
    KM_NAMED = 1 << 2,     /* the reader gets each value of a map whose keys the user chooses */
    KM_NOT_EMPTY = 1 << 3, /* for a list that narrows a rule: an empty one must not pass for "any" */
    KM_PATH = 1 << 4,      /* a bare ~, which is YAML's null, is the home in a list and an error elsewhere */
};

/* It has one of the two readers. */
typedef struct {
    const char *key;
    km_text_reader *text;
    km_node_reader *node;
    unsigned flags;
} km_field;

/* Fields are read in the table's order, so a row may rely on those above it. `what` is as in "a rule". */
KM_RESULT km_read_fields(km_builder *builder, const km_node *map, const char *what, const km_field *fields,
                         size_t count, km_error *err);
/* Reads one value as `field` says. */
KM_RESULT km_read_field(km_builder *builder, const km_node *value, const km_field *field, km_error *err);
/* The same for the value that `map` has under the field's key, if any. */
KM_RESULT km_read_key(km_builder *builder, const km_node *map, const km_field *field, km_error *err);
