/* A policy's text beside its tree, and edits at the places of its nodes. */
#pragma once

#include "rules/parse/document.h"

/* It must stay where it is. */
typedef struct {
    km_buffer *text;
    km_policy_file file;
    km_arena arena;
    const km_node *root;
    size_t *line_starts;
    size_t line_count;
    const char *newline; /* as the text has them */
    bool is_json;
} km_page;

/* Reads `text`, which the edits change. They move what follows them, so make them from last to first, and
 * then open the page again. */
KM_RESULT km_page_open(km_page *page, const char *name, km_buffer *text, km_error *err);
void km_page_drop(km_page *page);

size_t km_page_start(const km_page *page, const km_node *node);
size_t km_page_end(const km_page *page, const km_node *node);
/* Where a line starts, counted from 1; the end of the text if there is no such line. */
size_t km_page_line_start(const km_page *page, unsigned line);

/* Each "\n" in `text` becomes the page's newline, and `indent` spaces. */
void km_page_replace(km_page *page, size_t start, size_t end, const char *text, unsigned indent);
/* Puts whole lines, each indented, before the line of that number. `lines` has no final newline. */
void km_page_insert_lines(km_page *page, unsigned line, const char *lines, unsigned indent);
