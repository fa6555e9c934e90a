/* gVisor's program: where it is, and what it is told. */
#pragma once

#include "sandbox/files/view.h"

/* Its path, free of symlinks and to be freed. It is the same on the host and in the view. */
KM_RESULT km_runsc_find(const km_view *view, char **path, km_error *err);
/* Becomes runsc, once km_stage_enter has succeeded. Returns only after a failure. */
KM_RESULT km_runsc_execute(const char *path, bool has_terminal, km_error *err);
