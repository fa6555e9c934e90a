/* Writes a registry's address into the blanks of a preset, such as <HOST>. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"

/* Adds a client's URL without its user and password, and with one final slash. No error quotes it. */
KM_RESULT km_registry_url_clean(km_slice url, km_buffer *out, bool *had_login, km_error *err);
/* `registry` is such a URL, or NULL. A line with a blank that has no value is left out. */
KM_RESULT km_blanks_fill(km_slice source, const char *registry, km_buffer *out, km_error *err);
