/* Makes namespaces and maps their ids, and says what to change when the machine refuses. */
#pragma once

#include "sandbox/sandbox.h"

/* Like fork, into `sandbox->init`, with the child in a new namespace of every kind but time. */
KM_RESULT km_namespaces_fork(km_sandbox *sandbox, km_error *err);
KM_RESULT km_namespaces_map_ids(pid_t child, const km_identity *identity, km_error *err);
/* A user namespace for idmapped mounts, on which the files of `uid` and `gid` are those of `sandbox_id`. */
KM_RESULT km_namespace_for_owner(uid_t uid, gid_t gid, uid_t sandbox_id, int *namespace, km_error *err);
/* Fails with errno as the reason why `action` failed, and the setting that is the likely cause. */
KM_RESULT km_namespaces_refused(const char *action, km_error *err);
