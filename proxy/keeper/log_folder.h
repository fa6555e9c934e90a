/* Bounds the default folder of logs, in which each day has a file, and perhaps rotated ones. */
#pragma once

#include <stdint.h>

/* Removes the oldest days until the rest take up `keep_bytes` at most, and says so. A day with an alert
 * stays, and doesn't count; so does one that is marked with a file DAY.keep. The two latest days, and any
 * that is still being written to, stay too. */
void km_log_folder_prune(const char *folder, uint64_t keep_bytes);
