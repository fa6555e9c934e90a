/* Opens the audit log, with care for what an earlier sandbox may have left in its place. */
#pragma once

#include "proxy/keeper/keeper.h"

/* The file is made with mode 0600, and the default folder with 0700. A server's file that has reached
 * `audit.rotate` is first moved aside. */
KM_RESULT km_log_file_open(const km_keeper_config *config, int *fd, km_error *err);
