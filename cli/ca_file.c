#include "cli/ca_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/places.h"

#define PEM_START "-----BEGIN CERTIFICATE-----"
#define MAX_OLD_BYTES KM_MIB(16)

/* It is public, and the workload may run as anybody. */
enum { MODE = 0644 };

static KM_RESULT fill(int fd, const char *path, km_slice bundle, km_error *err) {
    if (ftruncate(fd, 0) < 0 || lseek(fd, 0, SEEK_SET) < 0 || (fchmod(fd, MODE) < 0 && errno != EPERM))
        return km_fail_errno(err, "cannot write %s", path);
    return km_fd_write(fd, path, bundle, err);
}

/* So a slip of the hand costs no policy, log or key. */
static bool is_empty_or_bundle(int fd) {
    KM_AUTO(km_buffer_drop) km_buffer old = {0};
    km_error unused;
    if (km_failed(km_fd_read(fd, "--ca-file", MAX_OLD_BYTES, &old, &unused)))
        return false;
    km_slice text = km_buffer_slice(&old);
    return text.len == 0 ||
           (km_slice_starts(text, KM_SLICE(PEM_START)) && !km_slice_contains(text, KM_SLICE("PRIVATE KEY")));
}

KM_RESULT km_ca_file_write(const km_arguments *arguments, km_slice bundle, char **path, km_error *err) {
    const char *name = arguments->ca_file;
    *path = km_place_absolute(name);
    /* The workload may be able to write any folder on the way. A link of its making could lead root to the
     * host's own trusted certificates. */
    KM_AUTO(km_fd_drop) int fd = km_open_without_links(name, O_RDWR | O_CREAT | O_NONBLOCK | O_NOCTTY, MODE);
    struct stat file;
    if (fd < 0 && errno == ELOOP)
        return km_fail(err, KM_E_USAGE, "--ca-file %s is, or leads through, a symbolic link", name);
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
