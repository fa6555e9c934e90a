/* Takes a source's values out of the text that it gave, and puts a new one back. No error quotes the text. */
#pragma once

#include "proxy/keeper/reading.h"

/* A required item that is missing or empty is no error here, but a missing value. */
KM_RESULT km_key_text_read(const km_source *source, km_slice saved, km_reading *out, km_error *err);
/* The same file, in its own encoding, with `value` as the first item's. */
KM_RESULT km_key_text_replace(const km_source *source, km_slice saved, km_slice value, km_buffer *out,
                              km_error *err);
