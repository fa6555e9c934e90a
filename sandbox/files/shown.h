/* Puts the copies of key files that hold only fakes where the sandbox looks for the real ones. */
#pragma once

#include "sandbox/files/view.h"
#include "sandbox/plan.h"

/* Chooses their places, once the real files are hidden. Fails if a sandbox could have chosen any key file. */
KM_RESULT km_shown_add(km_view *view, const km_plan *plan, km_error *err);
/* In the new root, after the covers. It also writes the files of `files.seed`. */
KM_RESULT km_shown_place(const km_view *view, const km_plan *plan, km_error *err);

/* Is this path inside out of view because a folder above it is? */
bool km_view_hides_folder_of(const km_view *view, const char *path);
