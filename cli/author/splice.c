#include "cli/author/splice.h"

#include "cli/author/yaml_text.h"

enum { STEP = 2, MAX_COLUMN = 110 };

typedef struct {
    const km_draft_entry *entries;
    size_t count;
} items;

static const km_node *last_of(const km_node *collection) {
    const km_node *last = collection->first;
    while (last->next != NULL)
        last = last->next;
    return last;
}

/* A block scalar takes in the newline after it. */
static unsigned line_after(const km_node *node) {
    return node->end_line + (node->end_column > 1);
}

/* One item a line, under its comment, with `before` each and `between` them. */
static void add_lines(km_buffer *out, items new, const char *before, const char *between) {
    for (size_t i = 0; i < new.count; i++) {
        if (new.entries[i].comment != NULL) {
            km_yaml_add_comment(out, km_slice_of(new.entries[i].comment));
            km_buffer_add_byte(out, '\n');
        }
        km_buffer_add_text(out, before);
        for (const char *c = new.entries[i].value; *c != '\0'; c++) {
            km_buffer_add_byte(out, *c);
            if (*c == '\n')
                km_buffer_add_text(out, "    ");
        }
        if (i + 1 < new.count)
            km_buffer_add_text(out, between);
    }
}

static void add_block_lines(km_page *page, unsigned line, unsigned indent, km_node_kind kind, items new) {
    KM_AUTO(km_buffer_drop) km_buffer lines = {0};
    add_lines(&lines, new, kind == KM_NODE_LIST ? "- " : "", "\n");
    km_page_insert_lines(page, line, km_buffer_text(&lines), indent);
}

static size_t skip_blanks_backwards(const km_page *page, size_t at) {
    km_slice text = km_buffer_slice(page->text);
    while (at > 0 && (text.ptr[at - 1] == ' ' || text.ptr[at - 1] == '\t'))
        at--;
    return at;
}

/* In the place of nothing, `~`, `[]` or `{}`, whose comment stays where it is. */
static void start_block(km_page *page, km_spot spot, km_node_kind kind, items new) {
    size_t start = skip_blanks_backwards(page, km_page_start(page, spot.node));
    size_t end = km_page_end(page, spot.node);
    add_block_lines(page, line_after(spot.node), spot.parent->indent + STEP, kind, new);
    km_page_replace(page, start, end, "", 0);
}

/* `gap` has only blanks, comments and perhaps a comma. */
static bool has_comma(km_slice gap) {
    while (gap.len > 0) {
        km_slice line = km_slice_cut(&gap, '\n');
        if (km_slice_has(km_slice_cut(&line, '#'), ','))
            return true;
    }
    return false;
}

static unsigned margin_of(const km_page *page, unsigned line) {
    km_slice rest = km_slice_skip(km_buffer_slice(page->text), km_page_line_start(page, line));
    unsigned margin = 0;
    while (margin < rest.len && rest.ptr[margin] == ' ')
        margin++;
    return margin;
}

/* An anchor may stand on a line before a list's first dash. */
static unsigned indent_of(const km_page *page, const km_node *block) {
    km_slice text = km_buffer_slice(page->text);
    for (unsigned line = block->position.line; block->kind == KM_NODE_LIST && line <= block->end_line;
         line++) {
        unsigned margin = margin_of(page, line);
        if (km_slice_starts(km_slice_skip(text, km_page_line_start(page, line) + margin), KM_SLICE("-")))
            return margin;
    }
    return block->indent;
}

/* For a collection whose closing bracket has a line of its own. */
static void add_above_bracket(km_page *page, const km_node *collection, items new) {
    KM_AUTO(km_buffer_drop) km_buffer lines = {0};
    add_lines(&lines, new, "", ",\n");
    if (collection->count == 0) {
        km_page_insert_lines(page, collection->end_line, km_buffer_text(&lines),
                             margin_of(page, collection->end_line) + STEP);
        return;
    }
    const km_node *last = last_of(collection);
    size_t end = km_page_end(page, last);
    bool needs_comma = !has_comma(
        km_slice_skip(km_slice_take(km_buffer_slice(page->text), km_page_end(page, collection)), end));
    unsigned last_line = (last->key != NULL ? last->key : last)->position.line;
    km_page_insert_lines(page, collection->end_line, km_buffer_text(&lines),
                         margin_of(page, last_line) + (last_line == collection->position.line ? STEP : 0));
    km_page_replace(page, end, end, needs_comma ? "," : "", 0);
}

static bool fits_on_line(const km_node *collection, items new) {
    size_t column = collection->end_column;
    for (size_t i = 0; i < new.count; i++) {
        if (new.entries[i].comment != NULL || strchr(new.entries[i].value, '\n') != NULL)
            return false;
        column += strlen(new.entries[i].value) + strlen(", ");
    }
    return column <= MAX_COLUMN;
}

static void add_before_bracket(km_page *page, const km_node *collection, items new) {
    bool is_short = fits_on_line(collection, new);
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    if (collection->count > 0)
        km_buffer_add_text(&text, is_short ? ", " : ",");
    km_buffer_add_text(&text, is_short ? "" : "\n");
    add_lines(&text, new, "", is_short ? ", " : ",\n");
    size_t at =
        collection->count > 0 ? km_page_end(page, last_of(collection)) : km_page_end(page, collection) - 1;
    km_page_replace(page, at, at, km_buffer_text(&text), margin_of(page, collection->position.line) + STEP);
}

static void start_flow(km_page *page, const km_node *empty, km_node_kind kind, items new) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    bool is_short = fits_on_line(empty, new);
    km_buffer_format(&text, " %c%s", kind == KM_NODE_LIST ? '[' : '{', is_short ? "" : "\n");
    add_lines(&text, new, "", is_short ? ", " : ",\n");
    km_buffer_add_byte(&text, kind == KM_NODE_LIST ? ']' : '}');
    km_page_replace(page, skip_blanks_backwards(page, km_page_start(page, empty)), km_page_end(page, empty),
                    km_buffer_text(&text), margin_of(page, empty->position.line) + STEP);
}

void km_splice_items(km_page *page, km_spot spot, km_node_kind kind, const km_draft_entry *entries,
                     size_t count) {
    const km_node *node = spot.node;
    items new = {entries, count};
    bool is_in_block = spot.parent != NULL && !spot.parent->is_flow;
    if (node->count == 0 && is_in_block && node->position.line == node->end_line)
        start_block(page, spot, kind, new);
    else if (node->kind == KM_NODE_EMPTY)
        start_flow(page, node, kind, new);
    else if (!node->is_flow)
        add_block_lines(page, line_after(node), indent_of(page, node), kind, new);
    else if (node->end_line > node->position.line && margin_of(page, node->end_line) + 2 == node->end_column)
        add_above_bracket(page, node, new);
    else
        add_before_bracket(page, node, new);
}

void km_splice_wrap(km_page *page, km_spot spot) {
    const km_node *node = spot.node;
    size_t start = km_page_start(page, node);
    if (spot.parent->is_flow) {
        size_t end = km_page_end(page, node);
        km_page_replace(page, end, end, "]", 0);
        km_page_replace(page, start, start, "[", 0);
        return;
    }
    bool follows_key = node->position.line == node->key->position.line;
    for (unsigned line = line_after(node) - 1; line > node->position.line; line--)
        km_page_replace(page, km_page_line_start(page, line), km_page_line_start(page, line),
                        follows_key ? "    " : "  ", 0);
    km_page_replace(page, follows_key ? skip_blanks_backwards(page, start) : start, start,
                    follows_key ? "\n- " : "- ", spot.parent->indent + STEP);
}
