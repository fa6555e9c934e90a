#include "sandbox/gvisor/stage.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/files/mount.h"
#include "sandbox/gvisor/gvisor.h"
#include "sandbox/namespaces.h"

/* Any folder that every view has would do. */
#define BUILDING_SITE "/dev/pts"

static int own_program = -1;

/* The sandbox's ids may have no right to read it. */
KM_RESULT km_stage_keep_program(km_sandbox *sandbox, km_error *err) {
    if (km_uses_gvisor(sandbox->plan) && (own_program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC)) < 0)
        return km_fail_errno(err, "cannot read keymoat's own program");
    return KM_OK;
}

/* runsc mounts a /proc, which the kernel grants only where one is wholly in view. The command gets gVisor's.
 * Mounts are shared so that a cover which is placed during the run reaches the gofer; none comes back. */
KM_RESULT km_stage_prepare(km_sandbox *sandbox, km_error *err) {
    if (!km_uses_gvisor(sandbox->plan))
        return KM_OK;
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return km_fail_errno(err, "cannot mount a /proc for runsc");
    if (mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) < 0)
        return km_fail_errno(err, "cannot share the mounts with runsc");
    return KM_OK;
}

/* It gets no capability over the network, which belongs to the namespace above. */
static KM_RESULT become_root(const km_identity *identity, km_error *err) {
    KM_AUTO(km_free_drop) char *users = km_format("0 %u 1", identity->uid);
    KM_AUTO(km_free_drop) char *groups = km_format("0 %u 1", identity->gid);
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0); /* or the maps could not be opened */
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
        return km_namespaces_refused("make runsc's namespaces", err);
    KM_TRY(km_file_write("/proc/self/setgroups", KM_SLICE("deny"), err));
    KM_TRY(km_file_write("/proc/self/uid_map", km_slice_of(users), err));
    return km_file_write("/proc/self/gid_map", km_slice_of(groups), err);
}

/* Unlike the copies that the view is made of, these go on receiving mounts. */
static KM_RESULT bind_tree(const char *source, const char *folder, km_error *err) {
    if (mkdir(folder, 0755) < 0 || mount(source, folder, NULL, MS_BIND | MS_REC, NULL) < 0)
        return km_fail_errno(err, "cannot mount %s for runsc", source);
    return KM_OK;
}

static KM_RESULT copy_program(const char *path, km_error *err) {
    KM_AUTO(km_fd_drop) int copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0555);
    ssize_t copied = copy < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(copy, own_program, NULL, KM_MIB(16));
    return copied < 0 ? km_fail_errno(err, "cannot copy keymoat's own program") : KM_OK;
}

/* gVisor has devices and a /proc of its own, so the gofer is given none of the host's to serve. */
static KM_RESULT furnish_view(km_error *err) {
    if (mount("tmpfs", "." KM_STAGE_VIEW "/proc", "tmpfs", MS_RDONLY, NULL) < 0 ||
        mount("tmpfs", "." KM_STAGE_VIEW "/dev", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0)
        return km_fail_errno(err, "cannot cover /proc and /dev");
    KM_TRY(bind_tree("/dev/shm", "." KM_STAGE_VIEW "/dev/shm", err));
    KM_TRY(copy_program("." KM_STAGE_VIEW KM_STAGE_GUEST, err));
    return km_mount_make_read_only("." KM_STAGE_VIEW "/dev", 0, err);
}

/* While it is unbindable, the new root is left out of the trees that are bound into it. */
static KM_RESULT build_root(km_error *err) {
    if (mount("tmpfs", BUILDING_SITE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0 ||
        mount(NULL, BUILDING_SITE, NULL, MS_UNBINDABLE, NULL) < 0 || chdir(BUILDING_SITE) < 0 ||
        mkdir("tmp", 0755) < 0)
        return km_fail_errno(err, "cannot make runsc's root");
    KM_TRY(bind_tree("/", "." KM_STAGE_VIEW, err));
    KM_TRY(bind_tree("/proc", "proc", err));
    KM_TRY(bind_tree("/dev", "dev", err));
    if (access("/sys", F_OK) == 0)
        KM_TRY(bind_tree("/sys", "sys", err));
    KM_TRY(furnish_view(err));
    if (mount(NULL, ".", NULL, MS_PRIVATE, NULL) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return km_fail_errno(err, "cannot enter runsc's root");
    return KM_OK;
}

KM_RESULT km_stage_enter(const km_identity *identity, int keep, km_error *err) {
    KM_TRY(km_fd_close_others((int[]){own_program, keep}, 2, err));
    umask(022);
    KM_TRY(become_root(identity, err));
    return build_root(err);
}
