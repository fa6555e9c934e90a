/* One cgroup that keymoat makes. Its maker holds a lock on it, so one without a lock was left by a killed
 * run. */
#pragma once

#include "base/status.h"

typedef struct {
    char *parent, *path;
    int folder; /* locked */
    bool is_v2;
} km_cgroup;

/* `label` need not be unique. On failure errno is set, and there is nothing to remove. */
KM_RESULT km_cgroup_make(const char *parent, const char *label, bool is_v2, km_cgroup *out, km_error *err);
void km_cgroup_remove(km_cgroup *cgroup);
/* Removes the empty cgroups that killed runs left beside this one. */
void km_cgroup_sweep(const km_cgroup *cgroup);
