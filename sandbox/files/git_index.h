/* Finds the repositories that a work tree's index lists as submodules. `git status` enters each and obeys its
 * settings, whatever .gitmodules says. Git itself isn't asked, as listing the index can run a program. */
#pragma once

#include "sandbox/files/git_folders.h"

enum { KM_GIT_MAX_REPOSITORIES = 4096 };

/* Adds their tops, also those in the repository's other work trees. Gives each index in which some may have
 * been missed. */
km_strings km_git_index_add_nested(const km_git_folders *git, km_strings *tops);
