/* Finds where git keeps a repository. It believes no file that a sandbox could have written, unless the other
 * side points back. */
#pragma once

#include "sandbox/files/view.h"

typedef struct {
    char *top;    /* the work tree; NULL if there is no repository */
    char *own;    /* its git folder; NULL if `.git` leads to none */
    char *common; /* the one with the config and the hooks: `own`, except for a linked worktree */
} km_git_folders;

/* Those of the repository that holds `folder`. */
km_git_folders km_git_folders_find(const char *folder);
void km_git_folders_drop(km_git_folders *folders);
/* Where a file such as `gitdir` or `commondir` in `folder` points, to be freed; NULL if nowhere. */
char *km_git_pointer_follow(const char *folder, const char *name);

/* If the project is a linked worktree or a submodule, shows the folder that it commits to. */
KM_RESULT km_git_show_shared(km_view *view, km_error *err);
