/* Adds entries to the host's read-only folders, as the sandbox sees them. */
#pragma once

#include "base/slice.h"
#include "base/status.h"

/* Makes `path` a file or folder that can be written or mounted on. Its siblings stay as they are.
 * No folder above it may be a symlink. */
KM_RESULT km_graft_make_room(const char *path, bool is_folder, km_error *err);
/* Makes a file, and the folders above it, where the sandbox's own memory lies. */
KM_RESULT km_graft_write(const char *folder, const char *name, km_slice content, km_error *err);
