/* What a sandbox sees of the host's files. It is worked out on the host, before anything is mounted. */
#pragma once

#include "base/status.h"
#include "sandbox/files/path.h"

/* Where the sandbox's own files are kept, inside. */
#define KM_OWN_FOLDER "/run/keymoat"

typedef enum { KM_BIND_SYSTEM, KM_BIND_DEVICE, KM_BIND_TOOLCHAIN, KM_BIND_WRITABLE } km_bind_kind;

/* A file or folder of the host, shown at its own path. */
typedef struct {
    char *path; /* free of symlinks */
    km_bind_kind kind;
    struct stat status;
    int tree; /* the detached mount, once it is open */
} km_bind;

typedef struct {
    char *path, *target;
} km_link;

typedef struct {
    char *project, *home; /* free of symlinks */
    char *account_home;   /* likewise; it is NULL, or HOME, unless HOME was changed */
    km_bind *binds;
    size_t bind_count;
    km_link *links; /* the host's symlinks that lead to the binds */
    size_t link_count;
    km_strings pinned; /* can't be renamed or removed */
    km_strings read_only;
    km_strings hidden;
    uint64_t own_bytes; /* the most that /tmp, an empty HOME and their like hold together; 0 for no cap */
} km_view;

/* Whether an empty folder can be put at `path` without covering the system. */
bool km_view_can_be_home(const char *path);
/* Whether the folder belongs to the whole machine, as /etc and /tmp do, rather than to one piece of work. */
bool km_folder_is_shared(const char *path);
/* Whether it lies in /proc, /sys or /dev. */
bool km_path_is_kernels(const char *path);
/* Whether it lies in one of the system folders that every sandbox sees. */
bool km_path_is_systems(const char *path);

/* Starts with the system folders, the devices and the working directory. `account_home` may be NULL. */
KM_RESULT km_view_start(km_view *view, const char *home, const char *account_home, km_error *err);
void km_view_drop(km_view *view);

/* Shows the end of the trail, unless it shows already, and the symlinks that lead there. */
void km_view_add(km_view *view, const km_trail *trail, km_bind_kind kind);
void km_view_add_link(km_view *view, const char *path);
/* The bind through which the host's `path` shows, or NULL. Valid until the next addition. */
const km_bind *km_view_find(const km_view *view, const char *path);
bool km_view_is_writable(const km_view *view, const char *path);
/* Whether the folder is or holds a home of the user. */
bool km_view_holds_home(const km_view *view, const char *folder);
