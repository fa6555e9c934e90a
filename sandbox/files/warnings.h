/* Tells the user, at launch, of keys that lie where the sandbox can or might read them. It quotes none. */
#pragma once

#include "sandbox/files/view.h"
#include "sandbox/plan.h"

void km_warn_of_keys_in_view(const km_view *view, const km_plan *plan);
