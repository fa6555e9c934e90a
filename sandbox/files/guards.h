/* Keeps a sandbox from the files that keymoat itself depends on: keys, logs, the policy, its own program. */
#pragma once

#include "sandbox/files/view.h"

/* Fills the view's `pinned`, `read_only` and `hidden`, or fails if a path can't be kept safe. Call it once
 * the view has all its binds. */
KM_RESULT km_guards_add(km_view *view, const km_strings *hide, const km_strings *protect, km_error *err);
