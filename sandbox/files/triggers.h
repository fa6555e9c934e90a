/* Locks the files that the user's shell, editor, agent or git would run, unasked, outside the sandbox. */
#pragma once

#include "sandbox/files/view.h"

/* It looks at the top of each writable folder and in HOME. As it asks git for the user's settings anyway, it
 * also fills the view's `git_config`. */
KM_RESULT km_triggers_lock(km_view *view, const km_strings *host_variables, km_error *err);
