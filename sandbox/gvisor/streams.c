#include "sandbox/gvisor/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/path.h"

/* The user's end may be non-blocking. */
static bool may_retry(int fd, short event) {
    return errno == EINTR || (errno == EAGAIN && poll(&(struct pollfd){fd, event, 0}, 1, -1) >= 0);
}

static bool write_all(int fd, km_slice bytes) {
    while (bytes.len > 0) {
        ssize_t written = write(fd, bytes.ptr, bytes.len);
        if (written < 0 && !may_retry(fd, POLLOUT))
            return false;
        bytes = km_slice_skip(bytes, written < 0 ? 0 : (size_t)written);
    }
    return true;
}

static _Noreturn void copy(int from, int to) {
    km_error unused;
    if (dup2(from, STDIN_FILENO) < 0 || dup2(to, STDOUT_FILENO) < 0 ||
        km_failed(km_fd_close_others(NULL, 0, &unused)))
        _exit(1);
    close(STDERR_FILENO);
    for (;;) {
        char bytes[KM_KIB(64)];
        ssize_t got = read(STDIN_FILENO, bytes, sizeof bytes);
        if (got < 0 && may_retry(STDIN_FILENO, POLLIN))
            continue;
        if (got <= 0 || !write_all(STDOUT_FILENO, (km_slice){bytes, (size_t)got}))
            _exit(0);
    }
}

static KM_RESULT copy_through_pipe(int fd, km_streams *streams, km_error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return km_fail_errno(err, "cannot make a pipe");
    bool is_input = fd == STDIN_FILENO;
    KM_AUTO(km_fd_drop) int reading = ends[0];
    KM_AUTO(km_fd_drop) int writing = ends[1];
    pid_t copier = fork();
    if (copier == 0)
        copy(is_input ? fd : reading, is_input ? writing : fd);
    if (copier < 0 || dup2(is_input ? reading : writing, fd) < 0)
        return km_fail_errno(err, "cannot pass on descriptor %d", fd);
    if (!is_input)
        streams->writers[fd - STDOUT_FILENO] = copier;
    return KM_OK;
}

static bool reopen(int fd) {
    KM_AUTO(km_free_drop) char *path = km_format("/proc/self/fd/%d", fd);
    KM_AUTO(km_fd_drop) int fresh = open(path, (fcntl(fd, F_GETFL) & O_ACCMODE) | O_NONBLOCK | O_CLOEXEC);
    return fresh >= 0 && fcntl(fresh, F_SETFL, 0) == 0 && dup2(fresh, fd) >= 0;
}

/* A terminal is the sandbox's own pty by now. */
static KM_RESULT detach(int fd, const struct stat *status, km_streams *streams, km_error *err) {
    bool is_unread_file = fd == STDIN_FILENO && S_ISREG(status->st_mode) && lseek(fd, 0, SEEK_CUR) == 0;
    if (S_ISCHR(status->st_mode) || is_unread_file || (S_ISFIFO(status->st_mode) && reopen(fd)))
        return KM_OK;
    return copy_through_pipe(fd, streams, err);
}

KM_RESULT km_streams_detach(km_streams *streams, km_error *err) {
    struct stat status[STDERR_FILENO + 1];
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &status[fd]) < 0)
            return km_fail_errno(err, "cannot examine descriptor %d", fd);
    KM_TRY(detach(STDIN_FILENO, &status[STDIN_FILENO], streams, err));
    KM_TRY(detach(STDOUT_FILENO, &status[STDOUT_FILENO], streams, err));
    if (streams->writers[0] == 0 || !km_is_same_file(&status[STDOUT_FILENO], &status[STDERR_FILENO]))
        return detach(STDERR_FILENO, &status[STDERR_FILENO], streams, err);
    /* After 2>&1, one pipe keeps the order. */
    return dup2(STDOUT_FILENO, STDERR_FILENO) < 0 ? km_fail_errno(err, "cannot pass on descriptor 2") : KM_OK;
}

void km_streams_flush(const km_streams *streams) {
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    for (size_t i = 0; i < KM_COUNT(streams->writers); i++)
        if (streams->writers[i] > 0)
            waitpid(streams->writers[i], NULL, 0);
}
