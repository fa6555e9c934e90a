/* The folders that have a meaning on every machine. */
#pragma once

#include <stdbool.h>

/* Where the sandbox's own files are kept, inside. */
#define KM_OWN_FOLDER "/run/keymoat"

enum { KM_SYSTEM_FOLDER_COUNT = 9 };
extern const char *const km_system_folders[KM_SYSTEM_FOLDER_COUNT];

/* Whether an empty folder can be put at `path` without covering the system. */
bool km_view_can_be_home(const char *path);
/* Whether the folder belongs to the whole machine, as /etc and /tmp do, rather than to one piece of work. */
bool km_folder_is_shared(const char *path);
/* Whether it lies in /proc, /sys or /dev. */
bool km_path_is_kernels(const char *path);
/* Whether it lies in one of the system folders that every sandbox sees. */
bool km_path_is_systems(const char *path);
