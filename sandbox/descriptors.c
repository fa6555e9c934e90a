#include "sandbox/descriptors.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef PID_FS_MAGIC
#define PID_FS_MAGIC 0x50494446
#endif

static const char *const names[] = {"standard input", "standard output", "standard error"};

static int socket_option(int fd, int option) {
    int value = -1;
    socklen_t size = sizeof value;
    return getsockopt(fd, SOL_SOCKET, option, &value, &size) < 0 ? -1 : value;
}

/* A socket stays in the host's network namespace, so it must be one that can't be aimed elsewhere. */
static const char *socket_danger(int fd) {
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    int type = socket_option(fd, SO_TYPE);
    if (socket_option(fd, SO_DOMAIN) != AF_UNIX)
        return "a network socket";
    if (type != SOCK_STREAM && type != SOCK_SEQPACKET)
        return "a datagram socket";
    return getpeername(fd, (struct sockaddr *)&peer, &size) < 0 ? "an unconnected socket" : NULL;
}

static const char *danger_of(int fd, const struct stat *status, const struct statfs *file_system) {
    if ((fcntl(fd, F_GETFL) & O_PATH) != 0)
        return "an O_PATH descriptor";
    if (S_ISDIR(status->st_mode))
        return "a directory";
    if (file_system->f_type == NSFS_MAGIC)
        return "a namespace";
    if (file_system->f_type == ANON_INODE_FS_MAGIC || file_system->f_type == PID_FS_MAGIC)
        return "a handle on a process or another kernel object";
    return S_ISSOCK(status->st_mode) ? socket_danger(fd) : NULL;
}

KM_RESULT km_descriptors_check(km_error *err) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat status;
        struct statfs file_system;
        if (fstat(fd, &status) < 0 || fstatfs(fd, &file_system) < 0)
            return km_fail_errno(err, "cannot examine %s", names[fd]);
        const char *danger = danger_of(fd, &status, &file_system);
        if (danger != NULL)
            return km_fail(
                err, KM_E_USAGE,
                "%s is %s, which would be a way out of the sandbox; use a pipe, a file or a terminal",
                names[fd], danger);
    }
    return KM_OK;
}

/* A nameless pipe can be reached only through a process that holds it, so this admits nobody else. */
KM_RESULT km_descriptors_share_pipes(km_error *err) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat status;
        struct statfs file_system;
        if (fstat(fd, &status) < 0 || fstatfs(fd, &file_system) < 0 || file_system.f_type != PIPEFS_MAGIC)
            continue;
        mode_t direction = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY ? S_IROTH : S_IWOTH;
        if (fchmod(fd, (status.st_mode & ACCESSPERMS) | direction) < 0)
            return km_fail_errno(err, "cannot share the pipe on %s", names[fd]);
    }
    return KM_OK;
}
