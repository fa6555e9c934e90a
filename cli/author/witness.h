/* Reads one record of a log into the evidence. Any of its fields may be missing, or hostile. */
#pragma once

#include <jansson.h>

#include "cli/author/evidence.h"

/* Returns NULL, or what is wrong with the record. */
const char *km_witness_read(km_evidence *evidence, const json_t *record);

/* "" unless the member is a string without a NUL. */
const char *km_witness_text(const json_t *record, const char *name);
