/* Runs the system's git outside the sandbox, for a command that only reads. */
#pragma once

#include "sandbox/files/view.h"

/* `arguments` ends with NULL. `environment` is all that git gets. Where no git is installed that the
 * sandbox can't change, there is no output. */
KM_RESULT km_git_run(const km_view *view, const char *const *arguments, const km_strings *environment,
                     km_buffer *output, km_error *err);
