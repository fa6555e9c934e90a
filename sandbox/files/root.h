/* Builds a sandbox's root from a view, and leaves the host's behind. */
#pragma once

#include "sandbox/files/view.h"
#include "sandbox/identity.h"
#include "sandbox/plan.h"

/* Runs in the new namespaces, with the view's sources open. Ends in the working directory. */
KM_RESULT km_root_build(km_view *view, const km_plan *plan, const km_identity *identity, km_error *err);
