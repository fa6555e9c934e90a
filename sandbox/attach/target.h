/* The network namespace to attach, and what it lasts as long as: a process, or a path. */
#pragma once

#include <sys/types.h>

#include "base/status.h"

typedef struct {
    pid_t pid;   /* 0 if it was named by a path */
    int process; /* a pidfd, so that a later process of that number is never taken for it; or -1 */
    char *path;  /* absolute, or NULL */
    int namespace;
} km_target;

#define KM_NO_TARGET ((km_target){.process = -1, .namespace = -1})

/* Both refuse the caller's own namespace and the host's. */
KM_RESULT km_target_open_process(pid_t pid, km_target *target, km_error *err);
KM_RESULT km_target_open_path(const char *path, km_target *target, km_error *err);
/* Whether `path` leads to the target's namespace. */
bool km_target_is_at(const km_target *target, const char *path);
bool km_target_is_gone(const km_target *target);
void km_target_drop(km_target *target);
