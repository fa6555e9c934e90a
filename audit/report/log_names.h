/* The names of rotated logs, and the order that they give. */
#pragma once

#include "base/status.h"
#include "base/strings.h"

/* What keymoat or logrotate puts behind a log's name: .20261225T093001.250Z, .1 or -20261225. */
bool km_log_name_is_suffix(const char *suffix);
/* The length of FILE in FILE.20261225T093001.250Z, or 0 if the name is not of that form. */
size_t km_log_name_stem(const char *name);
/* The paths as they are given, but that a folder gives way to its logs, and that a rotated file comes before
 * its successors, which a shell's FILE* puts first. */
KM_RESULT km_log_names_order(const km_strings *given, km_strings *out, km_error *err);
