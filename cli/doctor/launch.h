/* A real `keymoat run` of a command that does nothing, in a temporary folder. */
#pragma once

#include "base/status.h"

/* `settings` are more keys of the task, in YAML. It fails with the run's own message. Call it as a trial,
 * since it changes the working directory and the blocked signals. */
KM_RESULT km_trial_launch(const char *settings, km_error *err);
