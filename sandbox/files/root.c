#include "sandbox/files/root.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "ca/roots.h"
#include "sandbox/files/mount.h"
#include "sandbox/files/sources.h"
#include "sandbox/files/stand_ins.h"

#define SHUT_FILE KM_OWN_FOLDER "/hidden-file"
#define SHUT_FOLDER KM_OWN_FOLDER "/hidden-folder"

static const struct {
    const char *path, *target;
} device_links[] = {{"/dev/fd", "/proc/self/fd"},
                    {"/dev/stdin", "/proc/self/fd/0"},
                    {"/dev/stdout", "/proc/self/fd/1"},
                    {"/dev/stderr", "/proc/self/fd/2"},
                    {"/dev/ptmx", "pts/ptmx"}};

static const char *const read_only_in_proc[] = {"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus",
                                                "/proc/fs"};
/* These tell of the host: its boot arguments, keyrings, memory and other processes. */
static const char *const hidden_in_proc[] = {
    "/proc/cmdline",    "/proc/keys",        "/proc/key-users",     "/proc/kcore", "/proc/kallsyms",
    "/proc/timer_list", "/proc/sched_debug", "/proc/latency_stats", "/proc/acpi",  "/proc/scsi"};

static KM_RESULT enter_empty_root(km_error *err) {
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return km_fail_errno(err, "cannot separate the sandbox's mounts from the host's");
    KM_AUTO(km_fd_drop) int tmpfs = fsopen("tmpfs", FSOPEN_CLOEXEC);
    if (tmpfs < 0 || fsconfig(tmpfs, FSCONFIG_SET_STRING, "mode", "755", 0) < 0 ||
        fsconfig(tmpfs, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return km_fail_errno(err, "cannot make a tmpfs");
    KM_AUTO(km_fd_drop) int root = fsmount(tmpfs, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
    if (root < 0 || move_mount(root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0 || fchdir(root) < 0)
        return km_fail_errno(err, "cannot mount the new root");
    /* The kernel grants a new /proc only while the host's is still in view. */
    if (mkdir("proc", 0555) < 0 || mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return km_fail(
            err, KM_E_SYSTEM,
            "cannot mount /proc (%s), as happens where parts of it are masked; start the container "
            "with --security-opt systempaths=unconfined, or the pod with procMount: Unmasked",
            strerror(errno));
    if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return km_fail_errno(err, "cannot leave the host's root (keymoat can't run from an initramfs)");
    return KM_OK;
}

static int compare_binds(const void *a, const void *b) {
    return strcmp(((const km_bind *)a)->path, ((const km_bind *)b)->path);
}

static KM_RESULT attach_binds(km_view *view, km_bind_kind first, km_bind_kind last, km_error *err) {
    for (km_bind *bind = view->binds; bind < view->binds + view->bind_count; bind++) {
        if (bind->kind < first || bind->kind > last)
            continue;
        KM_TRY(km_mount_point_make(bind->path, S_ISDIR(bind->status.st_mode), err));
        KM_TRY(km_mount_attach(bind->tree, bind->path, err));
        km_fd_drop(&bind->tree);
    }
    return KM_OK;
}

static KM_RESULT make_link(const char *path, const char *target, km_error *err) {
    KM_AUTO(km_free_drop) char *parent = km_path_parent(path);
    KM_TRY(km_mount_point_make(parent, true, err));
    if (symlink(target, path) < 0 && errno != EEXIST)
        return km_fail_errno(err, "cannot make the symlink %s", path);
    return KM_OK;
}

static KM_RESULT make_links(const km_view *view, km_error *err) {
    for (size_t i = 0; i < KM_COUNT(device_links); i++)
        KM_TRY(make_link(device_links[i].path, device_links[i].target, err));
    for (size_t i = 0; i < view->link_count; i++)
        if (km_view_find(view, view->links[i].path) == NULL)
            KM_TRY(make_link(view->links[i].path, view->links[i].target, err));
    return KM_OK;
}

static KM_RESULT mount_own_folders(const km_view *view, km_error *err) {
    KM_TRY(km_mount_point_make("/dev/pts", true, err));
    if (mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=0666,mode=0620") < 0)
        return km_fail_errno(err, "cannot mount /dev/pts");
    KM_TRY(km_mount_empty("/dev/shm", 01777, err));
    KM_TRY(km_mount_empty("/tmp", 01777, err));
    KM_TRY(km_mount_empty("/var/tmp", 01777, err));
    return km_mount_empty(view->home, 0700, err);
}

/* What this process can't reach the command can't either, unless it may change the folders on the way. */
static KM_RESULT hide(const km_view *view, const char *path, km_error *err) {
    KM_AUTO(km_fd_drop) int entry = km_path_open_exactly(path);
    if (entry < 0 && (errno == ENOENT || errno == EACCES) && !km_view_is_writable(view, path))
        return KM_OK;
    struct stat status;
    if (entry < 0 || fstat(entry, &status) < 0)
        return km_fail_errno(err, "cannot hide %s", path);
    return km_mount_bind(S_ISDIR(status.st_mode) ? SHUT_FOLDER : SHUT_FILE, path, KM_MOUNT_READ_ONLY, err);
}

static KM_RESULT hide_all(const km_view *view, km_error *err) {
    if (mknod(SHUT_FILE, S_IFREG, 0) < 0 || mkdir(SHUT_FOLDER, 0) < 0)
        return km_fail_errno(err, "cannot make the covers for hidden files");
    for (size_t i = 0; i < KM_COUNT(hidden_in_proc); i++)
        KM_TRY(hide(view, hidden_in_proc[i], err));
    for (size_t i = view->hidden.count; i > 0; i--) /* what a folder holds comes before the folder */
        KM_TRY(hide(view, view->hidden.items[i - 1], err));
    return KM_OK;
}

/* A mount point can't be renamed, removed or replaced. */
static KM_RESULT bind_in_place(const km_strings *paths, uint64_t attributes, km_error *err) {
    for (size_t i = 0; i < paths->count; i++)
        KM_TRY(km_mount_bind(paths->items[i], paths->items[i], attributes, err));
    return KM_OK;
}

static KM_RESULT apply_guards(const km_view *view, km_error *err) {
    for (size_t i = 0; i < KM_COUNT(read_only_in_proc); i++)
        if (access(read_only_in_proc[i], F_OK) == 0)
            KM_TRY(km_mount_bind(read_only_in_proc[i], read_only_in_proc[i], KM_MOUNT_READ_ONLY, err));
    KM_TRY(bind_in_place(&view->pinned, 0, err));
    KM_TRY(bind_in_place(&view->read_only, KM_MOUNT_READ_ONLY, err));
    return hide_all(view, err);
}

KM_RESULT km_root_build(km_sandbox *sandbox, km_error *err) {
    km_view *view = &sandbox->view;
    const km_plan *plan = sandbox->plan;
    const km_identity *identity = &sandbox->identity;
    if (!identity->is_root)
        KM_TRY(km_sources_open(view, identity, err));
    KM_AUTO(km_buffer_drop) km_buffer host_roots = {0};
    const char *roots_path = km_roots_system_path();
    km_buffer_add(&host_roots, km_buffer_slice(&plan->roots_pem));
    if (km_buffer_len(&host_roots) == 0 && roots_path != NULL)
        KM_TRY(km_file_read(roots_path, "the system's CA bundle", KM_MIB(16), &host_roots, err));
    mode_t users_mask = umask(022);
    qsort(view->binds, view->bind_count, sizeof *view->binds, compare_binds);

    KM_TRY(enter_empty_root(err));
    KM_TRY(attach_binds(view, KM_BIND_SYSTEM, KM_BIND_DEVICE, err));
    KM_TRY(km_stand_ins_place(plan, identity, km_buffer_slice(&host_roots), err));
    KM_TRY(mount_own_folders(view, err));
    KM_TRY(make_links(view, err));
    KM_TRY(attach_binds(view, KM_BIND_TOOLCHAIN, KM_BIND_WRITABLE, err));
    KM_TRY(apply_guards(view, err));
    KM_TRY(km_mount_make_read_only("/", 0, err));

    umask(users_mask);
    if (chdir(view->project) < 0)
        return km_fail_errno(err, "cannot enter the working directory %s", view->project);
    return KM_OK;
}
