/* Where a key belongs, for when it turns up at another level. */
#pragma once

#include "base/buffer.h"

/* Adds the places that have this key, as in "in a task or in a rule". False if none has. */
bool km_describe_places_of_key(km_slice key, km_buffer *out);
