/* Descriptors and whole files, with blocking calls. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/status.h"

static inline bool km_is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Closes `*fd` unless it is -1, sets it to -1 and leaves errno alone. Also for KM_AUTO. */
void km_fd_drop(int *fd);

/* Moves a descriptor out of a KM_AUTO variable. */
static inline int km_fd_take(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Closes every descriptor above standard error but those listed. */
KM_RESULT km_fd_close_others(const int *keep, size_t count, km_error *err);

/* As open, but closed on exec, and ELOOP if the path is, or leads through, a symbolic link. */
int km_open_without_links(const char *path, int flags, mode_t mode);

/* `what` names the file in errors, as in "the policy a.yaml". More than `max_bytes` is an error. */
KM_RESULT km_fd_read(int fd, const char *what, size_t max_bytes, km_buffer *out, km_error *err);
KM_RESULT km_fd_write(int fd, const char *what, km_slice bytes, km_error *err);
/* Here `what` is the kind of file, as in "the policy"; errors add the path. */
KM_RESULT km_file_read(const char *path, const char *what, size_t max_bytes, km_buffer *out, km_error *err);
/* The same, but never waits on a pipe or device. If `out` is sensitive, others may not read or change the
 * file. */
KM_RESULT km_file_read_regular(const char *path, const char *what, size_t max_bytes, km_buffer *out,
                               km_error *err);
/* Writes to a file that exists, such as one in /proc. */
KM_RESULT km_file_write(const char *path, km_slice bytes, km_error *err);
/* A nameless file in memory that holds `bytes`, positioned at its start and closed on exec. */
KM_RESULT km_memfd_of(km_slice bytes, int *fd, km_error *err);

/* `path` itself if it is absolute, else `folder`/`path`. To be freed. */
char *km_path_join(const char *folder, const char *path) __attribute__((malloc, returns_nonnull));
