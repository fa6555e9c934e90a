/* Writes a tree out again, on one line and without its comments. */
#pragma once

#include "base/buffer.h"
#include "rules/parse/document.h"

void km_flow_add(km_buffer *out, const km_node *node, bool is_json);
