#include "cli/ca_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/places.h"

#define PEM_START "-----BEGIN CERTIFICATE-----"

/* It is public, and the workload may run as anybody. */
enum { MODE = 0644 };

static KM_RESULT fill(int fd, const char *path, km_slice bundle, km_error *err) {
    if (ftruncate(fd, 0) < 0 || (fchmod(fd, MODE) < 0 && errno != EPERM))
        return km_fail_errno(err, "cannot write %s", path);
    return km_fd_write(fd, path, bundle, err);
}

/* So a slip of the hand costs no policy, log or key. */
static bool is_empty_or_bundle(int fd) {
    char start[sizeof PEM_START - 1];
    ssize_t got = pread(fd, start, sizeof start, 0);
    return got == 0 || (got == sizeof start && memcmp(start, PEM_START, sizeof start) == 0);
}

/* The workload may be able to write the folder, so a link that is found there is not followed. */
KM_RESULT km_ca_file_write(const km_arguments *arguments, km_slice bundle, char **path, km_error *err) {
    const char *name = arguments->ca_file;
    *path = km_place_absolute(name);
    KM_AUTO(km_fd_drop)
    int fd = open(name, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, MODE);
    struct stat file;
    if (fd < 0 && errno == ELOOP)
        return km_fail(err, KM_E_USAGE, "--ca-file %s is a symbolic link", name);
    if (*path == NULL || fd < 0 || fstat(fd, &file) < 0)
        return km_fail_errno(err, "cannot open --ca-file %s", name);
    if (!S_ISREG(file.st_mode) || file.st_nlink != 1)
        return km_fail(err, KM_E_USAGE, "--ca-file %s is not a plain file with one name", name);
    if (!is_empty_or_bundle(fd))
        return km_fail(err, KM_E_USAGE, "--ca-file %s holds something other than certificates", name);
    return fill(fd, name, bundle, err);
}

KM_RESULT km_ca_file_write_scratch(km_slice bundle, char **path, km_error *err) {
    const char *folder = getenv("TMPDIR");
    if (folder == NULL || folder[0] != '/')
        folder = "/tmp";
    KM_AUTO(km_free_drop) char *name = km_path_join(folder, "keymoat-ca-XXXXXX.pem");
    KM_AUTO(km_fd_drop) int fd = mkostemps(name, sizeof ".pem" - 1, O_CLOEXEC);
    if (fd < 0)
        return km_fail_errno(err, "cannot make a file for the CA in %s (--ca-file names another)", folder);
    *path = km_strdup(name);
    return fill(fd, name, bundle, err);
}
