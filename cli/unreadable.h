/* Takes folders out of this process's reach, for a program that it is about to run. */
#pragma once

#include "base/status.h"
#include "base/strings.h"

/* From now on neither it nor its children can read, list or run anything in these real paths, by any link.
 * The folders above them can no longer be listed. */
KM_RESULT km_make_unreadable(const km_strings *trees, km_error *err);
