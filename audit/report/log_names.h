/* The names of rotated logs, and the order that they give. */
#pragma once

#include "base/strings.h"

/* What keymoat or logrotate puts behind a log's name: .20261225T093001.250Z, .1 or -20261225. */
bool km_log_name_is_suffix(const char *suffix);
/* The length of FILE in FILE.20261225T093001.250Z, or 0 if the name is not of that form. */
size_t km_log_name_stem(const char *name);
/* Whether it is a day's file, 2026-12-25.jsonl, or was rotated from one. */
bool km_log_name_is_of_day(const char *path);
/* As strcmp, but that a rotated file comes before its successors, which a shell's FILE* puts first. */
int km_log_name_compare(const char *a, const char *b);
/* Whether a run may go on from one into the other: they are one log's files, or days of one folder. */
bool km_log_names_are_one_series(const char *a, const char *b);
/* The paths as they are given, but that each log's rotated files are put in order. */
km_strings km_log_names_order(const km_strings *given);
