/* Locks all that tells git outside what to run: hooks, settings, and the pointers to both. */
#pragma once

#include "sandbox/files/git_folders.h"
#include "sandbox/files/git_settings.h"

/* The words for km_git_settings_of_user that matter here. */
#define KM_GIT_LOCK_WORDS "include hookspath"

/* The repositories that hold the `folders`, with their submodules and linked worktrees. `users` are the
 * user's own settings. Fills the view's `repositories`, `bare` and `unborn`. */
KM_RESULT km_git_lock(km_view *view, const km_strings *folders, const km_git_settings *users, km_error *err);
