/* Puts a cover back in a running sandbox. The kernel drops a mount when the host replaces what lies under it.
 */
#pragma once

#include "sandbox/files/cover.h"
#include "sandbox/sandbox.h"

/* Whether something is mounted on this path inside. */
bool km_mending_is_covered(const km_sandbox *sandbox, const char *path);
/* Returns 0 or an errno. */
int km_mending_cover(const km_sandbox *sandbox, const char *path, km_cover cover);
/* A cover doesn't bind a descriptor that was opened before it. False also if that can't be told. */
bool km_mending_has_writer(int folder, const char *name);
