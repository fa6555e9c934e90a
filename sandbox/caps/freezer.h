/* Halts every process of a sandbox, in a way that none of them can notice in time or undo. */
#pragma once

#include "sandbox/caps/cgroup.h"

typedef struct {
    const km_cgroup *cgroup; /* NULL if there is no freezer */
    unsigned depth;
    int guardian; /* an errand, or -1 */
    bool is_released;
} km_freezer;

km_freezer km_freezer_of(const km_cgroup *cgroup);
/* Freezes nest. One that returns false needs no thaw. */
bool km_freezer_freeze(km_freezer *freezer);
/* After a freeze: has the last process come to a halt? */
bool km_freezer_has_frozen(const km_freezer *freezer);
void km_freezer_thaw(km_freezer *freezer);
/* Lets processes that have been sent SIGKILL die, now and from now on. */
void km_freezer_release(km_freezer *freezer);
void km_freezer_drop(km_freezer *freezer);
