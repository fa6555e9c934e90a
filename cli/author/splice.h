/* Puts new items into one list or map of a page, in the style that it has. */
#pragma once

#include "cli/author/draft.h"
#include "cli/author/page.h"

/* `node` is a value of the map `parent`, or the root, which has none. Each of these is a page's last edit. */
typedef struct {
    const km_node *parent, *node;
} km_spot;

/* Into a list, a map or an empty value, which becomes a `kind`. An item of a map reads "KEY: VALUE". */
void km_splice_items(km_page *page, km_spot spot, km_node_kind kind, const km_draft_entry *entries,
                     size_t count);
/* Makes a lone value the only item of a list. */
void km_splice_wrap(km_page *page, km_spot spot);
