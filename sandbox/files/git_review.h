/* Looks over a repository that was made during the run, when no mount could guard it. */
#pragma once

#include "sandbox/files/view.h"

/* Adds to `suspects` the paths in the `.git` of `top` through which git outside could be made to run
 * something. Call it once no process is left. */
void km_git_review(const km_view *view, const char *top, km_strings *suspects);
