/* The kernel's small text files, in /proc and in cgroups. Each is named as for openat. */
#pragma once

#include "base/buffer.h"

/* Empty if it can't be read. */
km_buffer km_setting_text(int folder, const char *name);
/* The number after `key` at the start of a line, or with a NULL key the file's first word; else `fallback`.
 */
uint64_t km_setting_number(int folder, const char *name, const char *key, uint64_t fallback);
uint64_t km_text_number(km_slice text, const char *key, uint64_t fallback);
/* Whether it is a list of words with `word` among them. */
bool km_setting_has(int folder, const char *name, const char *word);
/* False, with errno set, if the kernel refuses. */
bool km_setting_write(int folder, const char *name, const char *format, ...) KM_PRINTF(3, 4);

bool km_list_has(km_slice list, char separator, const char *item);
