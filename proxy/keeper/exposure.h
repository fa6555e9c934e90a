/* Keeps an exec: source out of a sandbox's reach: what it could write is left out of the command's search
 * paths, and the files that the command names are guarded. */
#pragma once

#include "rules/policy.h"

/* The real paths of the trees that a sandbox of this policy, started here, could write. */
typedef struct {
    km_strings trees;
    km_strings seen, hidden; /* those that it could read, and those that every task hides */
    bool has_unknown_trees;  /* as under `serve`, whose callers may start anywhere */
} km_exposure;

void km_exposure_survey(const km_policy *policy, bool is_shared, km_exposure *out);
void km_exposure_drop(km_exposure *exposure);

/* Would this real path, or a new file in it, show in a sandbox of some task? */
bool km_exposure_shows(const km_exposure *exposure, const char *real);

/* Does the way to this absolute path touch a tree at any step? A symlink there could be turned anywhere. */
bool km_exposure_reaches(const km_exposure *exposure, const char *path);

/* An absolute path is returned as it is. NULL if there is no such program. To be freed. */
char *km_exposure_find_program(const km_exposure *exposure, const char *name);
/* Changes this process's variables to those that the command gets. */
void km_exposure_clean_environment(const km_exposure *exposure, const km_strings *words);
/* Adds the paths that the command's words, its #! line and the user's settings name. */
void km_exposure_list_named(const km_exposure *exposure, const km_strings *words, km_strings *named);
/* The same, with the variables that match `patterns`, in any case, for those settings. */
void km_exposure_list_steering(const km_exposure *exposure, const km_strings *words, const char *patterns,
                               km_strings *named);
/* Adds the paths that no sandbox may change. */
void km_exposure_list_guarded(const km_exposure *exposure, const km_strings *words, km_strings *guarded);
