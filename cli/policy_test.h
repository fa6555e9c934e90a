/* Runs one of a policy's `tests`. */
#pragma once

#include "base/buffer.h"
#include "rules/decide.h"

/* If it fails, adds to `how` what was expected and what came instead. */
bool km_test_passes(const km_policy *policy, const km_policy_test *test, km_verdict *out, km_buffer *how);
