#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/memory.h"

void km_fd_drop(int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(km_fd_take(fd));
    errno = saved;
}

/* The lowest of `keep` that is at least `from`, or UINT32_MAX. */
static unsigned next_kept(const int *keep, size_t count, unsigned from) {
    unsigned lowest = UINT32_MAX;
    for (size_t i = 0; i < count; i++)
        if (keep[i] >= 0 && (unsigned)keep[i] >= from)
            lowest = KM_MIN(lowest, (unsigned)keep[i]);
    return lowest;
}

KM_RESULT km_fd_close_others(const int *keep, size_t count, km_error *err) {
    for (unsigned from = STDERR_FILENO + 1;;) {
        unsigned kept = next_kept(keep, count, from);
        if (kept > from && close_range(from, kept - 1, 0) < 0)
            return km_fail_errno(err,
                                 "cannot close inherited descriptors (keymoat needs Linux 6.1 or later)");
        if (kept == UINT32_MAX)
            return KM_OK;
        from = kept + 1;
    }
}

int km_open_without_links(const char *path, int flags, mode_t mode) {
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC), .mode = mode, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

/* Only a hint, which spares the buffer from growing by steps: a file may change, or be no regular one. */
static size_t expected_bytes(int fd, size_t max_bytes) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? KM_MIN((size_t)status.st_size, max_bytes) : 0;
}

KM_RESULT km_fd_read(int fd, const char *what, size_t max_bytes, km_buffer *out, km_error *err) {
    size_t expected = expected_bytes(fd, max_bytes);
    for (size_t total = 0; total <= max_bytes;) {
        size_t step = total <= expected ? expected - total + KM_KIB(4) : KM_MAX(total, KM_KIB(4));
        ssize_t got = read(fd, km_buffer_reserve(out, step), step);
        if (got == 0)
            return KM_OK;
        if (got < 0 && errno != EINTR)
            return km_fail_errno(err, "cannot read %s", what);
        if (got > 0) {
            km_buffer_commit(out, (size_t)got);
            total += (size_t)got;
        }
    }
    return km_fail(err, KM_E_SYSTEM, "%s is larger than the limit of %zu KiB", what, max_bytes >> 10);
}

KM_RESULT km_fd_write(int fd, const char *what, km_slice bytes, km_error *err) {
    while (bytes.len > 0) {
        ssize_t wrote = write(fd, bytes.ptr, bytes.len);
        if (wrote < 0 && errno != EINTR)
            return km_fail_errno(err, "cannot write %s", what);
        if (wrote > 0)
            bytes = km_slice_skip(bytes, (size_t)wrote);
    }
    return KM_OK;
}

KM_RESULT km_file_read(const char *path, const char *what, size_t max_bytes, km_buffer *out, km_error *err) {
    KM_AUTO(km_free_drop) char *name = km_format("%s %s", what, path);
    KM_AUTO(km_fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return km_fail_errno(err, "cannot open %s", name);
    return km_fd_read(fd, name, max_bytes, out, err);
}

/* The group may read it: that is how Kubernetes and systemd hand a key to a service. */
static KM_RESULT check_private(const char *path, mode_t mode, km_error *err) {
    if ((mode & (S_IROTH | S_IWOTH | S_IWGRP)) == 0)
        return KM_OK;
    return km_fail(err, KM_E_USAGE, "cannot use %s: others can %s it (mode %04o); make it 0600 or 0440", path,
                   (mode & S_IROTH) != 0 ? "read" : "change", mode & 07777);
}

KM_RESULT km_file_read_regular(const char *path, const char *what, size_t max_bytes, km_buffer *out,
                               km_error *err) {
    KM_AUTO(km_fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return km_fail_errno(err, "cannot open %s %s", what, path);
    if (!S_ISREG(status.st_mode))
        return km_fail(err, KM_E_USAGE, "cannot use %s: it is not a file", path);
    if (out->is_sensitive)
        KM_TRY(check_private(path, status.st_mode, err));
    return km_fd_read(fd, path, max_bytes, out, err);
}

KM_RESULT km_file_write(const char *path, km_slice bytes, km_error *err) {
    KM_AUTO(km_fd_drop) int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return km_fail_errno(err, "cannot open %s", path);
    return km_fd_write(fd, path, bytes, err);
}

KM_RESULT km_memfd_of(km_slice bytes, int *fd, km_error *err) {
    KM_AUTO(km_fd_drop) int made = memfd_create("keymoat", MFD_CLOEXEC);
    if (made < 0)
        return km_fail_errno(err, "cannot make a file in memory");
    KM_TRY(km_fd_write(made, "a file in memory", bytes, err));
    if (lseek(made, 0, SEEK_SET) < 0)
        return km_fail_errno(err, "cannot rewind a file in memory");
    *fd = km_fd_take(&made);
    return KM_OK;
}

char *km_path_join(const char *folder, const char *path) {
    if (path[0] == '/')
        return km_strdup(path);
    return km_format("%s%s%s", folder, km_slice_ends(km_slice_of(folder), KM_SLICE("/")) ? "" : "/", path);
}
