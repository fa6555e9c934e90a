/* Compares two readings of a policy, for a run that lives through a reload. */
#pragma once

#include "rules/policy.h"

/* In all but where the key may go. */
bool km_secrets_are_alike(const km_secret_spec *a, const km_secret_spec *b);
bool km_caps_agree(const km_caps *a, const km_caps *b, km_cap cap);
/* Adds the keys that differ, of those that take effect only at a launch. */
void km_launch_differences(const km_policy *policy, const km_task *task, const km_policy *other_policy,
                           const km_task *other, km_strings *keys);
