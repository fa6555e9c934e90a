#include "proxy/keeper/log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/keeper/folders.h"
#include "proxy/keeper/log_folder.h"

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

static bool is_system_link(const char *path) {
    km_slice text = km_slice_of(path);
    return km_slice_starts(text, KM_SLICE("/dev/std")) || km_slice_starts(text, KM_SLICE("/dev/fd/"));
}

/* Records hold text that the sandbox chose. Through a link that it planted, they would be appended to a
 * file such as ~/.bashrc. The links in /dev, such as /dev/stderr, are the system's own. */
static int open_without_planted_links(const char *path) {
    const char *relative = within_working_directory(path);
    if (relative != NULL) {
        struct open_how how = {.flags = LOG_FLAGS, .mode = LOG_MODE, .resolve = RESOLVE_NO_SYMLINKS};
        return (int)syscall(SYS_openat2, AT_FDCWD, relative, &how, sizeof how);
    }
    return open(path, LOG_FLAGS | (is_system_link(path) ? 0 : O_NOFOLLOW), LOG_MODE);
}

static KM_RESULT open_log(const char *path, int *fd, struct stat *status, km_error *err) {
    km_fd_drop(fd);
    *fd = open_without_planted_links(path);
    if (*fd < 0 && errno == ELOOP)
        return km_fail(err, KM_E_SYSTEM,
                       "the audit log %s is, or is behind, a symbolic link; name the file itself", path);
    if (*fd < 0 || fcntl(*fd, F_SETFL, O_APPEND) < 0 || fstat(*fd, status) < 0)
        return km_fail_errno(err, "cannot open the audit log %s", path);
    return KM_OK;
}

static KM_RESULT move_aside(const char *path, km_error *err) {
    struct timespec now;
    struct tm parts;
    char stamp[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &parts));
    KM_AUTO(km_free_drop) char *aside = km_format("%s.%s.%03ldZ", path, stamp, now.tv_nsec / 1000000);
    if (renameat2(AT_FDCWD, path, AT_FDCWD, aside, RENAME_NOREPLACE) == 0)
        return KM_OK;
    /* NFS lacks that flag. */
    if (errno == EINVAL && link(path, aside) == 0 && unlink(path) == 0)
        return KM_OK;
    return km_fail_errno(err, "cannot rotate the audit log %s", path);
}

/* A new file's records are on disk only once its name is. */
static KM_RESULT sync_folder_of(const char *path, km_error *err) {
    KM_AUTO(km_free_drop) char *folder = km_format("%.*s/", (int)(strrchr(path, '/') - path), path);
    KM_AUTO(km_fd_drop) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && fsync(fd) == 0 ? KM_OK
                                     : km_fail_errno(err, "cannot sync the audit log's folder %s", folder);
}

static KM_RESULT check_is_file(const char *path, const struct stat *status, const char *key, km_error *err) {
    if (S_ISREG(status->st_mode) && !is_system_link(path))
        return KM_OK;
    return km_fail(
        err, KM_E_USAGE,
        "the policy has audit.%s, so the log must be a file that is given by its own name, and %s is not",
        key, path);
}

static KM_RESULT open_as_set(const km_keeper_config *config, int *fd, struct stat *status, km_error *err) {
    const km_audit_settings *settings = &config->policy->audit;
    const char *path = config->log_path;
    KM_TRY(open_log(path, fd, status, err));
    if (config->is_shared && settings->rotate_bytes > 0) {
        KM_TRY(check_is_file(path, status, "rotate", err));
        if ((uint64_t)status->st_size >= settings->rotate_bytes) {
            KM_TRY(move_aside(path, err));
            KM_TRY(open_log(path, fd, status, err));
        }
    }
    if (!settings->syncs)
        return KM_OK;
    KM_TRY(check_is_file(path, status, "sync", err));
    return sync_folder_of(path, err);
}

KM_RESULT km_log_file_open(const km_keeper_config *config, int *fd, km_error *err) {
    if (config->has_default_log)
        KM_TRY(km_folders_make_above(config->log_path, "the audit log (or choose one with --audit)", err));
    KM_AUTO(km_fd_drop) int log = -1;
    struct stat status = {0};
    KM_TRY(open_as_set(config, &log, &status, err));
    flock(log, LOCK_SH | LOCK_NB); /* against pruning, which leaves alone what it can't lock itself */
    if (config->has_default_log && status.st_size == 0)
        km_log_folder_prune(config->state_folder, config->policy->audit.keep_bytes);
    *fd = km_fd_take(&log);
    return KM_OK;
}
