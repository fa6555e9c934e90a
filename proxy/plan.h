/* What a launcher needs to build a run's sandbox: the reply to `open`. It holds no real key. */
#pragma once

#include "proxy/run.h"

KM_RESULT km_plan_describe(const km_run *run, json_t *reply, km_error *err);
/* The named ones, as the control protocol has them. */
json_t *km_plan_describe_caps(const km_caps *caps);
/* Adds NAME=value for the task's `env.set`, the fakes, and git's settings. */
void km_plan_add_variables(const km_task *task, const km_keyring *keyring, km_strings *variables);
