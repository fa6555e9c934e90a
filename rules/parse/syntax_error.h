/* Turns libyaml's complaints into a place and a cause that a person can act on. */
#pragma once

#include <yaml.h>

#include "rules/parse/document.h"

static inline void km_position_move(km_position *at, yaml_mark_t mark) {
    at->line = (unsigned)mark.line + 1;
    at->column = (unsigned)mark.column + 1;
}

void km_describe_syntax_error(const yaml_parser_t *parser, km_slice text, km_position *at, km_error *err);
/* What YAML takes as part of an unquoted value, but its writer hardly meant so; or NULL. Left alone, it would
 * make a `deny` or a `hide` match nothing. */
const char *km_slip_in_bare_text(km_slice text, bool spans_lines);
