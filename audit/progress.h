/* A progress bar on standard error, if that is a terminal and the logs are long. A process has just one, and
 * every log reader advances it. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/strings.h"

/* Borrows `label`. `total_bytes` is 0 if it isn't known. */
void km_progress_begin(const char *label, uint64_t total_bytes);
void km_progress_advance(uint64_t bytes);
/* Clears the line for a message. The bar comes back by itself. */
void km_progress_hide(void);
void km_progress_end(void);

/* Stands for standard output, and keeps the bar out of what is written. It is not to be closed. */
FILE *km_progress_output(void);
/* The sum of the files' sizes, for km_progress_begin. */
uint64_t km_progress_size_of(const km_strings *paths);
