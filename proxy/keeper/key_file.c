#include "proxy/keeper/key_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "proxy/keeper/reply.h"

enum {
    SETTLED_MS = 100,
    MAX_SETTLE_STEPS = 10,
    /* Two writes within one tick of a file system's clock get the same time. The coarsest ticks are seconds.
     */
    TICK_MS = 2000,
};

static bool is_younger(const struct stat *status, int64_t ms) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t age =
        (now.tv_sec - status->st_ctim.tv_sec) * 1000 + (now.tv_nsec - status->st_ctim.tv_nsec) / 1000000;
    return age > -ms && age < ms;
}

static uint64_t stamp_of(const struct stat *status) {
    const uint64_t parts[] = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
                              (uint64_t)status->st_ctim.tv_sec, (uint64_t)status->st_ctim.tv_nsec};
    uint64_t stamp = 0;
    for (size_t i = 0; i < KM_COUNT(parts); i++)
        stamp = (stamp ^ parts[i]) * UINT64_C(0x9e3779b97f4a7c15) + (stamp >> 32);
    return KM_MAX(stamp, KM_STAMP_FINAL + 1);
}

km_key_file_state km_key_file_look(const char *path, uint64_t stamp) {
    struct stat status;
    if (stamp == KM_STAMP_FINAL)
        return KM_FILE_SAME;
    if (stat(path, &status) < 0)
        return errno == ENOENT ? KM_FILE_MISSING : KM_FILE_READY;
    if (stamp == stamp_of(&status))
        return KM_FILE_SAME;
    return !S_ISREG(status.st_mode) || (stamp != 0 && is_younger(&status, SETTLED_MS)) ? KM_FILE_SLOW
                                                                                       : KM_FILE_READY;
}

void km_key_file_let_settle(const char *path) {
    struct stat status;
    for (int step = 0; step < MAX_SETTLE_STEPS && stat(path, &status) == 0 && is_younger(&status, SETTLED_MS);
         step++)
        poll(NULL, 0, SETTLED_MS);
}

/* A pipe reads as empty until a writer opens it, so each read waits its turn. */
static KM_RESULT read_until(int fd, const char *path, uint64_t deadline_ms, km_buffer *out, km_error *err) {
    while (km_buffer_len(out) <= KM_KEY_FILE_MAX_BYTES) {
        uint64_t now = km_keeper_now_ms();
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)(KM_MAX(deadline_ms, now) - now)) == 0)
            return km_fail(err, KM_E_SECRET_UNAVAILABLE, "the key file %s is a pipe, and timed out", path);
        size_t step = KM_MAX(km_buffer_len(out), KM_KIB(4));
        ssize_t got = read(fd, km_buffer_reserve(out, step), step);
        if (got == 0)
            return KM_OK;
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            return km_fail_errno(err, "cannot read the key file %s", path);
        km_buffer_commit(out, (size_t)KM_MAX(got, 0));
    }
    return km_fail(err, KM_E_SECRET_UNAVAILABLE, "the key file %s is larger than the limit of 4 MiB", path);
}

KM_RESULT km_key_file_read(const char *path, uint64_t timeout_ms, km_buffer *out, uint64_t *stamp,
                           km_error *err) {
    KM_AUTO(km_fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return km_fail_errno(err, "cannot open the key file %s", path);
    if (stamp != NULL)
        *stamp = !S_ISREG(status.st_mode)       ? KM_STAMP_FINAL
                 : is_younger(&status, TICK_MS) ? KM_STAMP_UNSURE
                                                : stamp_of(&status);
    out->is_sensitive = true;
    return read_until(fd, path, km_keeper_now_ms() + timeout_ms, out, err);
}
