/* Locks all that tells git outside what to run: hooks, settings, and the pointers to both. */
#pragma once

#include "sandbox/files/git_folders.h"
#include "sandbox/files/git_settings.h"

/* The words for km_git_settings_of_user that matter here. */
#define KM_GIT_LOCK_WORDS "include hookspath"

/* The repository, its submodules and its linked worktrees. `users` are the user's own settings. */
KM_RESULT km_git_lock(km_view *view, const km_git_folders *git, const km_git_settings *users, km_error *err);
