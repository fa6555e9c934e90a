/* What a sandbox sees of the host's files. It is worked out on the host, before anything is mounted. */
#pragma once

#include "base/buffer.h"
#include "base/status.h"
#include "sandbox/files/landmarks.h"
#include "sandbox/files/path.h"

typedef enum {
    /* A file or folder of the host. */
    KM_BIND_SYSTEM,
    KM_BIND_DEVICE,
    KM_BIND_TOOLCHAIN,
    KM_BIND_READABLE,
    KM_BIND_WRITABLE,
    KM_BIND_LOCKED, /* a read-only part of a writable bind */

    /* Nothing of the host. */
    KM_BIND_HIDDEN,
    KM_BIND_FRAME,   /* a read-only folder that holds only other binds */
    KM_BIND_SCRATCH, /* an empty, writable folder in memory */
} km_bind_kind;

/* What shows at a path and beneath it, down to the next bind. No two have the same path. */
typedef struct {
    char *path;   /* inside; free of symlinks */
    char *source; /* on the host: the same path, except for a lasting home */
    km_bind_kind kind;
    struct stat status;
    bool is_implied;  /* it came with a folder above it */
    bool is_unmapped; /* root could not make the sandbox its owner */
    int tree;         /* the detached mount, once it is open */
} km_bind;

typedef struct {
    char *path, *target;
} km_link;

/* Where one of the plan's shown files goes. */
typedef struct {
    char *path;
    size_t file;
    bool is_cover; /* the real one is there */
} km_shown_spot;

typedef struct {
    char *project, *home; /* free of symlinks */
    char *account_home;   /* likewise; it is NULL, or HOME, unless HOME was changed */
    km_bind *binds;
    size_t bind_count;
    km_link *links; /* the host's symlinks that lead to the binds */
    size_t link_count;
    km_strings granted; /* where the entries of `files.read` and `files.write` lead */
    km_strings lifted;  /* those of `files.write` alone */
    km_strings pinned;  /* can't be renamed or removed */
    /* keymoat's own files. These covers go over all binds. */
    km_strings read_only, hidden;
    /* Missing paths, which no mount can cover. The sentry moves the first aside, and hides the second. */
    km_strings forbidden, awaited;
    /* The tops of the work trees and the bare repositories that are guarded, and of the writable folders that
     * may get a `.git`. */
    km_strings repositories, bare, unborn;
    km_shown_spot *shown;
    size_t shown_count;
    km_buffer git_config; /* the sandbox's system-wide one */
    uint64_t own_bytes;   /* the most that /tmp, an empty HOME and their like hold together; 0 for no cap */
} km_view;

/* Starts with the system folders, the devices, the empty folders and the working directory. `account_home`
 * may be NULL. */
KM_RESULT km_view_start(km_view *view, const char *home, const char *account_home, km_error *err);
void km_view_drop(km_view *view);

/* A pointer to a bind is valid until the next change to the view. */

/* Takes the place of any bind at `path`. `status` is NULL for what is not the host's. */
km_bind *km_view_put(km_view *view, const char *path, km_bind_kind kind, const struct stat *status);
void km_view_remove(km_view *view, km_bind *bind);
/* Shows the end of the trail, unless it shows already, and the symlinks that lead there. */
void km_view_add(km_view *view, const km_trail *trail, km_bind_kind kind);
void km_view_add_link(km_view *view, const char *path);
void km_view_add_links(km_view *view, const km_trail *trail);

static inline bool km_bind_is_hosts(const km_bind *bind) {
    return bind != NULL && bind->kind <= KM_BIND_LOCKED;
}
/* The deepest bind that holds this path inside, or NULL. */
const km_bind *km_view_holder(const km_view *view, const char *path);
/* The bind at exactly this path inside, or NULL. */
const km_bind *km_view_at(const km_view *view, const char *path);
/* The bind through which the host's `path` shows at that same path, or NULL. */
const km_bind *km_view_find(const km_view *view, const char *path);
bool km_view_is_writable(const km_view *view, const char *path);
/* The writable bind that it lies in, locked or not, or NULL. A lock says nothing of who wrote a file:
 * settings that an earlier run left can ask for one. */
const km_bind *km_view_writable_base(const km_view *view, const char *path);
/* Whether this path inside is one of the host's that can be written, in a lasting home too. */
bool km_view_can_change(const km_view *view, const char *path);
/* Whether it is a writable bind in another, which would show the same. */
bool km_view_is_redundant(const km_view *view, const km_bind *bind);
/* Every path inside at which the host's `path` shows. */
km_strings km_view_places(const km_view *view, const char *path);
/* Whether this run or an earlier one could write the host's `path`. */
bool km_view_was_in_reach(const km_view *view, const char *path);
/* A symlink on the way that this run or an earlier one could have made, or NULL. */
const char *km_view_planted_link(const km_view *view, const km_trail *trail);
/* Whether the folder is or holds a home of the user. */
bool km_view_holds_home(const km_view *view, const char *folder);
