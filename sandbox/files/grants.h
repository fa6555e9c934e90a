/* Adds a task's `files.read`, `files.write` and `files.home` to a view. */
#pragma once

#include "rules/scope.h"
#include "sandbox/files/view.h"

/* Also refuses a working directory that holds too much, unless an entry names it. */
KM_RESULT km_grants_add(km_view *view, const km_files_scope *files, km_error *err);
/* Removes the writable binds that lie in another. As mount points they could not be replaced by a rename,
 * which is how git and most editors save. Call it once the view has all its binds. */
void km_grants_merge(km_view *view);
/* Follows an entry, which is absolute or starts at the working directory. */
km_trail km_grants_follow(const km_view *view, const char *text);
