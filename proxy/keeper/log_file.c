#include "proxy/keeper/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/keeper/folders.h"

/* Without O_NONBLOCK a named pipe that nobody reads would hang the launch. */
enum { LOG_FLAGS = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, LOG_MODE = 0600 };

/* The part of `path` below the working directory, or NULL. */
static const char *within_working_directory(const char *path) {
    KM_AUTO(km_free_drop) char *folder = getcwd(NULL, 0);
    if (folder == NULL || !km_slice_starts(km_slice_of(path), km_slice_of(folder)) ||
        path[strlen(folder)] != '/')
        return NULL;
    return path + strlen(folder) + strspn(path + strlen(folder), "/");
}

/* Records hold text that the sandbox chose. Through a link that it planted, they would be appended to a
 * file such as ~/.bashrc. The links in /dev, such as /dev/stderr, are the system's own. */
static int open_without_planted_links(const char *path) {
    const char *relative = within_working_directory(path);
    if (relative != NULL) {
        struct open_how how = {.flags = LOG_FLAGS, .mode = LOG_MODE, .resolve = RESOLVE_NO_SYMLINKS};
        return (int)syscall(SYS_openat2, AT_FDCWD, relative, &how, sizeof how);
    }
    km_slice text = km_slice_of(path);
    bool is_system_link =
        km_slice_starts(text, KM_SLICE("/dev/std")) || km_slice_starts(text, KM_SLICE("/dev/fd/"));
    return open(path, LOG_FLAGS | (is_system_link ? 0 : O_NOFOLLOW), LOG_MODE);
}

KM_RESULT km_log_file_open(const char *path, bool makes_folder, int *fd, km_error *err) {
    if (makes_folder)
        KM_TRY(km_folders_make_above(path, "the audit log (or choose one with --audit)", err));
    KM_AUTO(km_fd_drop) int log = open_without_planted_links(path);
    if (log < 0 && errno == ELOOP)
        return km_fail(err, KM_E_SYSTEM,
                       "the audit log %s is, or is behind, a symbolic link; name the file itself", path);
    if (log < 0 || fcntl(log, F_SETFL, O_APPEND) < 0)
        return km_fail_errno(err, "cannot open the audit log %s", path);
    *fd = km_fd_take(&log);
    return KM_OK;
}
