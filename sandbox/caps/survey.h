/* Which caps this user can have on this machine, and what to change for the others. */
#pragma once

#include "base/status.h"
#include "rules/caps.h"

typedef struct {
    bool is_available;
    char detail[512]; /* how it is enforced, or why it can't be and the fix */
} km_cap_finding;

typedef struct {
    km_cap_finding caps[KM_CAP_DISK + 1];
    km_cap_finding freezer;
} km_survey;

/* Tries what a launch would, so it may move this process to a systemd scope of its own. `runtime_folder` is
 * XDG_RUNTIME_DIR, or NULL. */
km_survey km_caps_survey(const char *runtime_folder);
