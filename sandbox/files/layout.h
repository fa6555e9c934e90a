/* Works out a sandbox's whole view from its plan. */
#pragma once

#include "sandbox/sandbox.h"

KM_RESULT km_layout_make(km_sandbox *sandbox, km_error *err);
