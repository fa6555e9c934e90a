/* Follows a path as a process in the sandbox would, and notes whether the sandbox could make it lead
 * elsewhere. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/strings.h"

/* Without a sandbox to look at, as for `explain`: where one would have its mounts. */
typedef struct {
    km_strings writable, read_only;
} km_assumed_mounts;

/* Where a walk starts from. The descriptors are borrowed. */
typedef struct {
    int root, folder;
    pid_t thread;                     /* whom /proc/self means, or 0 */
    bool judges;                      /* without it, `is_fixed` and `has_loose_link` are not worked out */
    const km_assumed_mounts *assumed; /* NULL in a real sandbox */
    size_t steps_taken;               /* all walks from here share one budget, as the paths may be hostile */
} km_viewpoint;

typedef struct {
    int fd;      /* O_PATH: the end, or after a failure the last folder that was reached */
    int failure; /* 0 or an errno */
    char *rest;  /* after a failure, the part of the way that was not gone */
    struct statx status;
    bool is_fixed;        /* the sandbox can change no entry on the way, nor add the one that is missing */
    bool has_loose_link;  /* a symlink on the way is one that it can change */
    bool is_through_proc; /* it may then have no path inside at all */
    km_strings names;     /* the last component, and each that a symlink put in its place */
} km_found;

#define KM_FOUND_NOTHING ((km_found){.fd = -1})

km_found km_walk(km_viewpoint *from, const char *path);
/* What a descriptor, which it takes over, is open to. */
km_found km_found_of(int fd);
void km_found_drop(km_found *found);

bool km_is_same_inode(const struct statx *a, const struct statx *b);
bool km_found_is_writable(const km_viewpoint *from, const km_found *found);
/* 0 if the caller's file ids may execute it, else the errno that an exec gets. */
int km_found_exec_failure(const km_found *found);
/* Free of symlinks, with any missing part as it was given; to be freed. NULL if that part has a "..". */
char *km_found_path(const km_found *found);
/* Reads the start of a regular file, without waiting for anybody. Returns the length, or -1. */
ssize_t km_found_read(const km_found *found, char *bytes, size_t size);
