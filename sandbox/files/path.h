/* Absolute paths: comparing them, and following them while noting what lies on the way. */
#pragma once

#include <sys/stat.h>

#include "base/file.h"
#include "base/status.h"
#include "base/strings.h"

/* Both take paths without ".", ".." or spare slashes. A folder is within itself. */
bool km_path_is_within(const char *path, const char *folder);
bool km_path_is_within_any(const char *path, const km_strings *folders);
/* The last component. */
const char *km_path_name(const char *path);
/* To be freed. The parent of "/" is "/". */
char *km_path_parent(const char *path) __attribute__((malloc, returns_nonnull));
/* Adds the path to the list unless it is there. */
void km_paths_add(km_strings *paths, const char *path);
/* Puts every folder before what it holds. */
void km_paths_sort(km_strings *paths);

/* No path in a trail has a symlink before its last component. */
typedef struct {
    km_strings folders; /* those that were passed through */
    km_strings links;   /* those that were followed */
    char *end;          /* where the path leads, or the first entry that could not be reached */
    char *rest;         /* what was still to be followed from there, or NULL */
    int failure;        /* 0, or the errno that stopped the walk at `end` */
    struct stat status; /* of `end`, if it was reached */
} km_trail;

km_trail km_trail_follow(const char *path);
void km_trail_drop(km_trail *trail);

/* Where the trail would end if what is missing were made. To be freed. */
char *km_trail_destination(const km_trail *trail) __attribute__((malloc, returns_nonnull));
/* Makes the missing folders of a trail, 0700 and owned like the last one that exists. */
KM_RESULT km_trail_make_folders(const km_trail *trail, km_error *err);

/* The names in a folder that is reached without a symlink; none if it can't be listed. */
km_strings km_folder_list(const char *path);
/* A symlink's text, to be freed; NULL with errno set if there is none. */
char *km_link_read(int folder, const char *path);
/* An O_PATH descriptor, or -1. A symlink on the way is an error; one at the end is opened itself. */
int km_path_open_exactly(const char *path);
/* Opens for reading the regular file that an O_PATH descriptor means, without waiting on a lease; or -1. */
int km_file_reopen(int place);
/* A path that means what the descriptor does. To be freed. */
char *km_fd_path(int fd) __attribute__((malloc, returns_nonnull));
