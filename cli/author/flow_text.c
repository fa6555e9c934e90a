#include "cli/author/flow_text.h"

#include "cli/author/yaml_text.h"

/* A policy reads these the same in quotes, but other programs don't. */
static bool is_number_or_flag(km_slice text) {
    uint64_t number = 0;
    return (km_slice_number(text, UINT32_MAX, &number) && (text.ptr[0] != '0' || text.len == 1)) ||
           km_slice_eq(text, KM_SLICE("true")) || km_slice_eq(text, KM_SLICE("false"));
}

static void add_text(km_buffer *out, km_slice text, bool is_json) {
    (is_json ? km_yaml_add_quoted : km_yaml_add_scalar)(out, text);
}

/* A tree has at most 32 levels. NOLINTNEXTLINE(misc-no-recursion) */
void km_flow_add(km_buffer *out, const km_node *node, bool is_json) {
    if (node->kind == KM_NODE_EMPTY || (node->kind == KM_NODE_TEXT && is_number_or_flag(node->text))) {
        km_buffer_add(out, node->text);
        return;
    }
    if (node->kind == KM_NODE_TEXT) {
        add_text(out, node->text, is_json);
        return;
    }
    km_buffer_add_byte(out, node->kind == KM_NODE_MAP ? '{' : '[');
    for (const km_node *item = node->first; item != NULL; item = item->next) {
        if (node->kind == KM_NODE_MAP) {
            add_text(out, item->key->text, is_json);
            km_buffer_add_text(out, ": ");
        }
        km_flow_add(out, item, is_json);
        km_buffer_add_text(out, item->next != NULL ? ", " : "");
    }
    km_buffer_add_byte(out, node->kind == KM_NODE_MAP ? '}' : ']');
}
