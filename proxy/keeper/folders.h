/* Makes the folders that keymoat keeps its own files in. */
#pragma once

#include "base/status.h"

/* `path` is absolute, and missing folders get mode 0700. `purpose` is as in "the audit log". */
KM_RESULT km_folders_make_above(const char *path, const char *purpose, km_error *err);
