/* Turns libyaml's complaints into a place and a cause that a person can act on. */
#pragma once

#include <yaml.h>

#include "rules/parse/document.h"

static inline km_position km_position_of(yaml_mark_t mark) {
    return (km_position){(unsigned)mark.line + 1, (unsigned)mark.column + 1};
}

void km_describe_syntax_error(const yaml_parser_t *parser, km_slice text, km_position *at, km_error *err);
