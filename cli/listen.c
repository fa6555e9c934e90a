#include "cli/listen.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/control/socket.h"
#include "base/file.h"
#include "base/host.h"
#include "base/memory.h"
#include "cli/control_client.h"

KM_RESULT km_listen_on(const char *address, const char *what, int *out, km_error *err) {
    km_host host;
    uint16_t port = 0;
    if (!km_authority_parse(km_slice_of(address), &host, &port) || !host.is_literal || port == 0)
        return km_fail(err, KM_E_USAGE, "%s needs ADDRESS:PORT, as in 127.0.0.1:8080 or [::]:8080, not '%s'",
                       what, address);
    km_sockaddr local;
    socklen_t size = km_sockaddr_from(&host.address, port, &local);
    KM_AUTO(km_fd_drop) int fd = socket(local.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &local.any, size) < 0 || listen(fd, SOMAXCONN) < 0)
        return km_fail_errno(err, "%s: cannot listen on %s", what, address);
    *out = km_fd_take(&fd);
    return KM_OK;
}

static KM_RESULT clear_stale_socket(const char *path, const struct sockaddr_un *address, km_error *err) {
    struct stat status;
    if (lstat(path, &status) < 0)
        return KM_OK;
    if (!S_ISSOCK(status.st_mode))
        return km_fail(err, KM_E_USAGE, "--socket: %s exists, and is not a socket", path);
    KM_AUTO(km_fd_drop) int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 || errno == EAGAIN)
        return km_fail(err, KM_E_USAGE, "--socket: a server is listening on %s already", path);
    if (errno != ECONNREFUSED || unlink(path) < 0)
        return km_fail_errno(err, "--socket: cannot replace %s", path);
    return KM_OK;
}

/* Of two servers that start at once, one could take the other's new socket for stale. Anyone who can read the
 * folder can hold its lock, so the wait is short, and the lock only a courtesy. */
static int lock_folder_of(const char *path) {
    enum { TRIES = 100, PAUSE_US = 10000 };
    KM_AUTO(km_free_drop) char *copy = km_strdup(path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int i = 0; i < TRIES && flock(folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK; i++)
        usleep(PAUSE_US);
    return folder;
}

KM_RESULT km_listen_at(const char *path, int *out, struct stat *file, km_error *err) {
    struct sockaddr_un address;
    KM_TRY(km_control_address(path, &address, err));
    KM_AUTO(km_fd_drop) int lock = lock_folder_of(path);
    KM_TRY(clear_stale_socket(path, &address, err));
    KM_AUTO(km_fd_drop) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    km_socket_welcome_fds(fd, false);
    mode_t mask = umask(0111);
    bool is_bound = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    umask(mask);
    if (!is_bound || listen(fd, SOMAXCONN) < 0 || lstat(path, file) < 0)
        return km_fail_errno(err, "--socket: cannot listen on %s", path);
    *out = km_fd_take(&fd);
    return KM_OK;
}

void km_listen_remove(const char *path, const struct stat *file) {
    struct stat status;
    if (lstat(path, &status) == 0 && km_is_same_file(&status, file))
        unlink(path);
}
