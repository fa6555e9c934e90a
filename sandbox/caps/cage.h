/* The cgroups around one sandbox: one on v2, and on v1 one in each hierarchy. */
#pragma once

#include <sys/types.h>

#include "sandbox/caps/cgroup.h"
#include "sandbox/caps/hierarchies.h"

typedef struct {
    km_cgroup made[KM_CONTROLLER_COUNT + 1];
    size_t count;
    const km_cgroup *with[KM_CONTROLLER_COUNT]; /* or NULL, and then `lack` has the cause and the fix */
    km_error lack[KM_CONTROLLER_COUNT];
    uint64_t outer_memory, outer_pids; /* the limits under which keymoat was started, or UINT64_MAX */
    bool has_moved;                    /* to a systemd scope, where those no longer apply by themselves */
    bool is_born_in_v2;
} km_cage;

/* Makes what the machine allows, with no limit set. `runtime_folder` is XDG_RUNTIME_DIR, or NULL. */
void km_cage_open(km_cage *cage, const char *label, const char *runtime_folder);
/* Fails with the cause and the fix if the cage lacks that controller. */
KM_RESULT km_cage_require(const km_cage *cage, km_controller controller, km_error *err);
/* Like fork, with clone's `flags`, but with the child in the v2 cgroup. -1 if there is none, or on failure.
 */
pid_t km_cage_fork(km_cage *cage, uint64_t flags);
/* Moves this process, which has one thread, to the cgroups that it was not born in. */
KM_RESULT km_cage_join(const km_cage *cage, km_error *err);
void km_cage_sweep(const km_cage *cage);
/* Sends SIGKILL to all in it, where cgroup v2 is mounted: among many busy processes init may wait long. */
void km_cage_kill(const km_cage *cage);
void km_cage_close(km_cage *cage);
