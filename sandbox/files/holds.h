/* Takes rights away within a view. A bind that lies deeper keeps its own. */
#pragma once

#include "rules/scope.h"
#include "sandbox/files/view.h"

/* Keeps the sandbox from changing or creating the host's `path`, unless `files.write` names it. */
void km_holds_lock(km_view *view, const char *path);
/* The same for the names between blanks in `folder`, which is free of symlinks. */
void km_holds_lock_each(km_view *view, const char *folder, const char *names);
/* Applies `files.hide`, and hides the credentials in the user's home that no entry names. */
KM_RESULT km_holds_hide(km_view *view, const km_files_scope *files, km_error *err);
/* A `files.read` entry that leads through symlinks keeps them as they are, and locks where they lead. */
void km_holds_lock_reads(km_view *view, const km_files_scope *files);
