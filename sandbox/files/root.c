#include "sandbox/files/root.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "ca/roots.h"
#include "sandbox/files/cover.h"
#include "sandbox/files/graft.h"
#include "sandbox/files/layers.h"
#include "sandbox/files/mount.h"
#include "sandbox/files/shown.h"
#include "sandbox/files/sources.h"
#include "sandbox/files/stand_ins.h"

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

KM_RESULT km_root_enter_empty(km_error *err) {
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

static KM_RESULT furnish_dev(km_error *err) {
    KM_TRY(km_mount_point_make("/dev/pts", true, err));
    if (mount("devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "ptmxmode=0666,mode=0620") < 0)
        return km_fail_errno(err, "cannot mount /dev/pts");
    for (size_t i = 0; i < KM_COUNT(device_links); i++)
        if (symlink(device_links[i].target, device_links[i].path) < 0)
            return km_fail_errno(err, "cannot make the symlink %s", device_links[i].path);
    return KM_OK;
}

/* Through /proc/PID/mem, an allowed program could be made to run anything. */
static KM_RESULT guard_proc(bool is_gated, km_error *err) {
    if (is_gated)
        KM_TRY(km_mount_make_read_only("/proc", 0, err));
    for (size_t i = 0; i < KM_COUNT(read_only_in_proc) && !is_gated; i++)
        if (access(read_only_in_proc[i], F_OK) == 0)
            KM_TRY(km_cover_place(read_only_in_proc[i], KM_COVER_LOCK, err));
    for (size_t i = 0; i < KM_COUNT(hidden_in_proc); i++)
        if (access(hidden_in_proc[i], F_OK) == 0)
            KM_TRY(km_cover_place(hidden_in_proc[i], KM_COVER_HIDE, err));
    return KM_OK;
}

static KM_RESULT apply_guards(const km_view *view, km_error *err) {
    for (size_t i = 0; i < view->pinned.count; i++)
        KM_TRY(km_cover_if_in_reach(view, view->pinned.items[i], KM_COVER_PIN, err));
    for (size_t i = 0; i < view->read_only.count; i++)
        KM_TRY(km_cover_if_in_reach(view, view->read_only.items[i], KM_COVER_LOCK, err));
    for (size_t i = view->hidden.count; i > 0; i--) /* what a folder holds comes before the folder */
        KM_TRY(km_cover_if_in_reach(view, view->hidden.items[i - 1], KM_COVER_HIDE, err));
    return KM_OK;
}

/* The run's CA, and then the roots. */
static KM_RESULT read_bundle(const km_plan *plan, km_buffer *bundle, km_error *err) {
    const char *roots_path = km_roots_system_path();
    km_buffer_add(bundle, km_buffer_slice(&plan->ca_pem));
    km_buffer_add(bundle, km_buffer_slice(&plan->roots_pem));
    if (km_buffer_len(&plan->roots_pem) > 0 || roots_path == NULL)
        return KM_OK;
    return km_file_read(roots_path, "the system's CA bundle", KM_MIB(16), bundle, err);
}

KM_RESULT km_root_build(km_sandbox *sandbox, km_error *err) {
    km_view *view = &sandbox->view;
    const km_plan *plan = sandbox->plan;
    const km_identity *identity = &sandbox->identity;
    if (!identity->is_root)
        KM_TRY(km_sources_open(view, identity, err));
    KM_AUTO(km_buffer_drop) km_buffer bundle = {0};
    KM_TRY(read_bundle(plan, &bundle, err));
    mode_t users_mask = umask(022);

    KM_TRY(km_root_enter_empty(err));
    KM_TRY(km_covers_prepare(err));
    KM_TRY(km_layers_attach_system(view, err));
    KM_TRY(km_stand_ins_place(plan, identity, km_buffer_slice(&bundle), err));
    KM_TRY(km_graft_write(KM_OWN_FOLDER, KM_GIT_CONFIG_NAME, km_buffer_slice(&view->git_config), err));
    KM_TRY(furnish_dev(err));
    KM_TRY(km_layers_attach_rest(view, err));
    KM_TRY(apply_guards(view, err));
    KM_TRY(km_shown_place(view, plan, err));
    KM_TRY(guard_proc(plan->commands.is_gated, err));
    KM_TRY(km_mount_make_read_only("/", 0, err));

    umask(users_mask);
    if (chdir(view->project) < 0)
        return km_fail_errno(err, "cannot enter the working directory %s", view->project);
    return KM_OK;
}
