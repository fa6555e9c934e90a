/* Shows a folder entry by entry, where it can't be mounted whole. */
#pragma once

#include "sandbox/files/view.h"

/* That is so for the root and whatever else holds a system folder, and for a read-only folder with mounts in
 * it, as an overlay shows only one file system. */
KM_RESULT km_frames_split(km_view *view, km_error *err);
