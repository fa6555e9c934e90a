#include "cli/doctor/checks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/privilege.h"
#include "cli/doctor/launch.h"
#include "cli/doctor/trial.h"
#include "proxy/confine.h"
#include "sandbox/files/mount.h"
#include "sandbox/files/root.h"
#include "sandbox/files/sockets.h"
#include "sandbox/files/sources.h"
#include "sandbox/gate/filter.h"
#include "sandbox/network/network.h"

#define OLDEST_KERNEL "6.1"

KM_RESULT km_check_kernel(km_error *err) {
    struct utsname machine;
    if (uname(&machine) < 0)
        return km_fail_errno(err, "cannot get the kernel's version");
    if (strverscmp(machine.release, OLDEST_KERNEL) < 0)
        return km_fail(err, KM_E_SYSTEM, "keymoat is not tested on Linux %s; upgrade to %s or later",
                       machine.release, OLDEST_KERNEL);
    return KM_OK;
}

static KM_RESULT do_nothing(km_error *err) {
    (void)err;
    return KM_OK;
}

KM_RESULT km_check_namespaces(km_error *err) {
    return km_trial_run_inside(do_nothing, err);
}

static KM_RESULT build_network(km_error *err) {
    KM_AUTO(km_fds_drop) km_fds sockets = {0};
    return km_network_build(&sockets, err);
}

KM_RESULT km_check_redirect(km_error *err) {
    return km_trial_run_inside(build_network, err);
}

KM_RESULT km_check_proc(km_error *err) {
    return km_trial_run_inside(km_root_enter_empty, err);
}

/* A folder such as / is no project, so a folder like the trial launch's stands in for it. */
KM_RESULT km_check_idmap(km_error *err) {
    KM_AUTO(km_free_drop) char *here = getcwd(NULL, 0);
    KM_AUTO(km_free_drop)
    char *folder = here == NULL || km_folder_is_shared(here) ? realpath("/var/tmp", NULL) : km_strdup(here);
    struct stat status;
    if (folder == NULL || stat(folder, &status) < 0)
        return km_fail_errno(err, "cannot examine the working directory");
    KM_AUTO(km_identity_drop) km_identity identity = {0};
    KM_AUTO(km_view_drop) km_view view = {0};
    KM_TRY(km_identity_choose(&identity, err));
    km_view_put(&view, folder, KM_BIND_WRITABLE, &status);
    return km_sources_open(&view, &identity, err);
}

static KM_RESULT screen_a_folder(km_error *err) {
    KM_TRY(km_root_enter_empty(err));
    KM_TRY(km_mount_point_make(KM_OWN_FOLDER, true, err));
    KM_TRY(km_mount_point_make("/tree", true, err));
    KM_AUTO(km_fd_drop) int tree = km_path_open_exactly("/tree");
    if (!km_failed(km_sockets_screen(tree, "/tree", err)))
        return KM_OK;
    return km_fail(err, KM_E_SYSTEM,
                   "cannot mount an overlay (%s), so a launch with a toolchain on PATH or a folder in "
                   "'files.read' stops; run 'modprobe overlay', or use a kernel with CONFIG_OVERLAY_FS",
                   strerror(errno));
}

KM_RESULT km_check_overlay(km_error *err) {
    return km_trial_run_inside(screen_a_folder, err);
}

KM_RESULT km_check_landlock(km_error *err) {
    return km_proxy_confine(false, err);
}

KM_RESULT km_check_notifications(km_error *err) {
    int notifications = -1;
    KM_TRY(km_drop_capabilities(err));
    KM_AUTO(km_fd_drop) int program = -1;
    KM_TRY(km_filter_compile((km_filter_options){0}, &program, err));
    return km_filter_load(program, &notifications, err);
}

KM_RESULT km_check_launch(km_error *err) {
    return km_trial_launch("allow: []", err);
}

KM_RESULT km_check_gate(km_error *err) {
    if (!km_failed(km_trial_launch("commands: ['true']", err)))
        return KM_OK;
    km_error cause = *err;
    return km_fail(
        err, cause.code,
        "%s. The gate must trace each exec: keep the sysctl kernel.yama.ptrace_scope below 3 (only a reboot "
        "lowers it), and in a container allow ptrace",
        cause.reason);
}

KM_RESULT km_check_gvisor(km_error *err) {
    return km_trial_launch("isolation: gvisor", err);
}
