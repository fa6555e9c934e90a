/* Reads an `exec` report into the facts that the rules decide on. */
#pragma once

#include <jansson.h>

#include "rules/command.h"

/* False if it is malformed. `out` starts as all zeroes, and must be dropped either way. */
bool km_exec_facts_read(const json_t *report, km_exec_facts *out);
