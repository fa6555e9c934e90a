/* Reads a .env file as shells and the usual libraries agree on it. Other lines are passed over. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

typedef struct {
    km_slice name;
    km_slice raw;   /* the value as it is written, inside any quotes */
    char quote;     /* 0 if it has none */
    bool is_broken; /* it opens a quote that doesn't end it; `raw` is then the rest of the line */
} km_dotenv_entry;

/* Moves `rest` past the next assignment. False at the end. */
bool km_dotenv_next(km_slice *rest, km_dotenv_entry *out);
/* Fails where programs would disagree on the value. Errors read on from the variable's name. */
KM_RESULT km_dotenv_value(const km_dotenv_entry *entry, km_buffer *out, km_error *err);
/* Writes `value` to stand in the place of `entry->raw`. False if no spelling is read alike by all. */
bool km_dotenv_spell(const km_dotenv_entry *entry, km_slice value, km_buffer *out);
