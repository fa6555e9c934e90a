/* The few mount operations that a sandbox's root is made with. None follows a symlink. */
#pragma once

#include <stdint.h>
#include <sys/mount.h>

#include "base/status.h"

#define KM_MOUNT_READ_ONLY (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

/* A detached copy of the mounts at and under the descriptor `source`, with MOUNT_ATTR_ flags added; or -1. */
int km_mount_copy(int source, uint64_t attributes);
/* Puts a detached mount over `path`. */
KM_RESULT km_mount_attach(int tree, const char *path, km_error *err);
/* Both of those. */
KM_RESULT km_mount_bind(const char *source, const char *path, uint64_t attributes, km_error *err);
/* Makes `path`, and the folders above it, where they are missing. */
KM_RESULT km_mount_point_make(const char *path, bool is_folder, km_error *err);
/* Puts an empty, writable folder in memory at `path`. */
KM_RESULT km_mount_empty(const char *path, unsigned mode, km_error *err);
/* `flags` is 0 or AT_RECURSIVE. */
KM_RESULT km_mount_make_read_only(const char *path, unsigned flags, km_error *err);
