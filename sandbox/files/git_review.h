/* Looks over the repositories that were made during the run, when no mount could guard them. */
#pragma once

#include "sandbox/files/view.h"

typedef void km_git_suspect_fn(void *owner, const char *path);

/* Those are a new one at the top of a writable folder, and any that an index now lists as a submodule.
 * `on_suspect` must move aside a path through which git outside could be made to run something. Call it once
 * no process is left. */
void km_git_review(const km_view *view, km_git_suspect_fn *on_suspect, void *owner);
