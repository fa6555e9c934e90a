#include "sandbox/caps/systemd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/caps/errand.h"
#include "sandbox/caps/hierarchies.h"
#include "sandbox/caps/setting.h"
#include "sandbox/deadline.h"
#include "sandbox/files/path.h"

#define SYSTEM_BUS "/run/dbus/system_bus_socket"
#define LEAF "launcher"

enum { ANSWER_MS = 10000, RECHECK_MS = 1 };

static const char *const busctl_paths[] = {"/usr/bin/busctl", "/bin/busctl",
                                           "/run/current-system/sw/bin/busctl"};

/* The request names this process by its id, which in another PID namespace would be somebody else's. */
static KM_RESULT check_bus(const char *path, km_error *err) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    KM_AUTO(km_fd_drop) int bus = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct ucred peer;
    if (bus < 0 || connect(bus, (struct sockaddr *)&address, sizeof address) < 0 ||
        getsockopt(bus, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return km_fail_errno(err, "cannot reach systemd at %s", path);
    return peer.pid != 0 ? KM_OK : km_fail(err, KM_E_SYSTEM, "systemd is outside this PID namespace");
}

/* A user's bus starts at its first use, and then holds the call until systemd has joined it. */
static _Noreturn void execute_busctl(const char *unit, const char *runtime_folder, int output) {
    char *pid = km_format("%d", getppid());
    char *variables[] = {runtime_folder != NULL ? km_format("XDG_RUNTIME_DIR=%s", runtime_folder) : NULL,
                         NULL};
    km_error unused;
    if (dup2(output, STDERR_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(output, STDIN_FILENO) < 0 || km_failed(km_fd_close_others(NULL, 0, &unused)))
        _exit(1);
    for (size_t i = 0; i < KM_COUNT(busctl_paths); i++)
        execle(busctl_paths[i], "busctl", runtime_folder != NULL ? "--user" : "--system", "--quiet", "call",
               "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
               "StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", "3", "PIDs", "au", "1", pid,
               "Delegate", "b", "true", "CollectMode", "s", "inactive-or-failed", "0", NULL, variables);
    dprintf(STDERR_FILENO, "busctl is not installed");
    _exit(1);
}

/* With --quiet, busctl says something only if it fails. */
static KM_RESULT request_scope(const char *unit, const char *runtime_folder, km_deadline deadline,
                               km_error *err) {
    KM_AUTO(km_fd_drop) int output = memfd_create("busctl", MFD_CLOEXEC);
    KM_AUTO(km_errand_drop) int busctl = -1;
    pid_t child = output < 0 ? -1 : km_errand_fork(&busctl);
    if (child < 0)
        return km_fail_errno(err, "cannot start busctl");
    if (child == 0)
        execute_busctl(unit, runtime_folder, output);
    if (poll(&(struct pollfd){.fd = busctl, .events = POLLIN}, 1, km_deadline_left_ms(deadline)) <= 0)
        return km_fail(err, KM_E_SYSTEM, "systemd did not answer");
    char complaint[200] = "";
    if (pread(output, complaint, sizeof complaint - 1, 0) > 0)
        return km_fail(err, KM_E_SYSTEM, "systemd made no scope (%.*s)",
                       KM_SLICE_ARGS(km_slice_trim(km_slice_of(complaint))));
    return KM_OK;
}

/* systemd answers when it has queued the job, and moves the process a moment later. */
static KM_RESULT await_move(const char *unit, km_deadline deadline, char **folder, km_error *err) {
    do {
        KM_AUTO(km_hierarchies_drop) km_hierarchies now = km_hierarchies_find();
        if (now.v2.folder != NULL && strcmp(km_path_name(now.v2.folder), unit) == 0) {
            *folder = km_strdup(now.v2.folder);
            return KM_OK;
        }
        poll(NULL, 0, RECHECK_MS);
    } while (km_deadline_left_ms(deadline) > 0);
    return km_fail(err, KM_E_SYSTEM, "systemd did not move keymoat to %s", unit);
}

static KM_RESULT vacate(const char *folder, km_error *err) {
    KM_AUTO(km_fd_drop) int scope = open(folder, O_PATH | O_CLOEXEC);
    if (scope < 0 || mkdirat(scope, LEAF, 0755) < 0 || !km_setting_write(scope, LEAF "/cgroup.procs", "0"))
        return km_fail_errno(err, "cannot move to a cgroup in %s", folder);
    for (km_controller each = 0; each <= KM_CONTROLLER_CPU; each++) /* one that isn't delegated shows later */
        km_setting_write(scope, "cgroup.subtree_control", "+%s", km_controller_name(each));
    return KM_OK;
}

KM_RESULT km_systemd_enter_scope(const char *label, const char *runtime_folder, char **folder,
                                 km_error *err) {
    if (access("/run/systemd/system", F_OK) < 0)
        return km_fail(err, KM_E_SYSTEM, "systemd is not running here");
    if (geteuid() == 0)
        runtime_folder = NULL;
    else if (runtime_folder == NULL || runtime_folder[0] != '/')
        return km_fail(err, KM_E_SYSTEM, "XDG_RUNTIME_DIR is not set");
    KM_AUTO(km_free_drop)
    char *bus = runtime_folder != NULL ? km_path_join(runtime_folder, "bus") : km_strdup(SYSTEM_BUS);
    KM_AUTO(km_free_drop) char *unit = km_format("keymoat-%s.scope", label);
    km_deadline deadline = km_deadline_after(ANSWER_MS);
    KM_TRY(check_bus(bus, err));
    KM_TRY(request_scope(unit, runtime_folder, deadline, err));
    KM_TRY(await_move(unit, deadline, folder, err));
    return vacate(*folder, err);
}
