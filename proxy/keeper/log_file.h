/* Opens the audit log, with care for what an earlier sandbox may have left in its place. */
#pragma once

#include "base/status.h"

/* `path` is absolute. The file is made with mode 0600, and missing folders, if wanted, with 0700. */
KM_RESULT km_log_file_open(const char *path, bool makes_folder, int *fd, km_error *err);
