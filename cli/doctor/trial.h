/* Tries one thing in a process of its own, so that whatever it sets up ends with it. */
#pragma once

#include "base/status.h"

typedef km_status km_trial(km_error *err);

KM_RESULT km_trial_run(km_trial *trial, km_error *err);
/* The same in a sandbox's namespaces, with the ids that its init would have. */
KM_RESULT km_trial_run_inside(km_trial *trial, km_error *err);
