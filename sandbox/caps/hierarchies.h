/* Where this process stands in the machine's cgroup hierarchies. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

typedef enum {
    KM_CONTROLLER_MEMORY,
    KM_CONTROLLER_PIDS,
    KM_CONTROLLER_CPU,
    KM_CONTROLLER_CPUACCT, /* on v2, every cgroup has this and the next built in */
    KM_CONTROLLER_FREEZER,
    KM_CONTROLLER_COUNT
} km_controller;

typedef struct {
    char *folder;     /* of this process's cgroup; NULL if no mount shows it */
    size_t mount_len; /* that much of `folder` is the mount point */
} km_place;

typedef struct {
    km_place v1[KM_CONTROLLER_COUNT];
    km_place v2;
} km_hierarchies;

const char *km_controller_name(km_controller controller);

km_hierarchies km_hierarchies_find(void);
/* From the texts of /proc/self/cgroup and /proc/self/mountinfo. */
km_hierarchies km_hierarchies_parse(km_slice memberships, km_slice mounts);
void km_hierarchies_drop(km_hierarchies *hierarchies);

/* The lowest limit of the memory or pids controller on this process, or UINT64_MAX. */
uint64_t km_hierarchies_limit(const km_hierarchies *hierarchies, km_controller controller);
