#include "sandbox/attach/target.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

bool km_target_is_at(const km_target *target, const char *path) {
    struct stat own;
    struct stat found;
    return fstat(target->namespace, &own) == 0 && stat(path, &found) == 0 && km_is_same_file(&own, &found);
}

bool km_target_is_gone(const km_target *target) {
    if (target->path != NULL)
        return !km_target_is_at(target, target->path);
    return poll(&(struct pollfd){.fd = target->process, .events = POLLIN}, 1, 0) > 0;
}

/* Process 1 may be out of sight, but then the host's links give it away. */
static KM_RESULT check_is_apart(const km_target *target, km_error *err) {
    if (km_target_is_at(target, "/proc/self/ns/net"))
        return km_fail(err, KM_E_SYSTEM, "that is the network namespace that keymoat itself runs in");
    if (km_target_is_at(target, "/proc/1/ns/net"))
        return km_fail(err, KM_E_SYSTEM, "that is the host's own network namespace");
    return KM_OK;
}

KM_RESULT km_target_open_process(pid_t pid, km_target *target, km_error *err) {
    KM_AUTO(km_free_drop) char *path = km_format("/proc/%d/ns/net", pid);
    target->pid = pid;
    target->process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (target->process < 0)
        return km_fail_errno(err, "cannot find process %d", pid);
    target->namespace = open(path, O_RDONLY | O_CLOEXEC);
    int failure = errno;
    /* While it lives, its number can't have passed to another. */
    if (km_target_is_gone(target))
        return km_fail(err, KM_E_SYSTEM, "process %d has exited", pid);
    errno = failure;
    if (target->namespace < 0)
        return km_fail_errno(err, "cannot open the network namespace of process %d", pid);
    return check_is_apart(target, err);
}

/* Only what is known to be a namespace is opened for real, as opening a device may act on it. */
KM_RESULT km_target_open_path(const char *path, km_target *target, km_error *err) {
    target->path = km_strdup(path);
    KM_AUTO(km_fd_drop) int place = open(path, O_PATH | O_CLOEXEC);
    struct statfs file_system;
    if (place < 0 || fstatfs(place, &file_system) < 0)
        return km_fail_errno(err, "cannot open %s", path);
    KM_AUTO(km_free_drop) char *again = km_format("/proc/self/fd/%d", place);
    if (file_system.f_type == NSFS_MAGIC)
        target->namespace = open(again, O_RDONLY | O_CLOEXEC);
    if (target->namespace < 0 || ioctl(target->namespace, NS_GET_NSTYPE) != CLONE_NEWNET)
        return km_fail(err, KM_E_USAGE, "%s is not a network namespace", path);
    return check_is_apart(target, err);
}

void km_target_drop(km_target *target) {
    km_fd_drop(&target->process);
    km_fd_drop(&target->namespace);
    free(target->path);
    *target = KM_NO_TARGET;
}
