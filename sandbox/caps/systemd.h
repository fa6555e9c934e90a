/* On cgroup v2 only a cgroup without processes can hand controllers down. systemd makes one on request. */
#pragma once

#include "base/status.h"

/* Moves this process to a leaf of a new, delegated scope, and gives the scope's folder, to be freed. systemd
 * removes both when they are empty. `runtime_folder` is an ordinary user's XDG_RUNTIME_DIR, or NULL. */
KM_RESULT km_systemd_enter_scope(const char *label, const char *runtime_folder, char **folder, km_error *err);
