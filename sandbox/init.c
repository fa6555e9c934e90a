#include "sandbox/init.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/netlink.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/privilege.h"
#include "sandbox/caps/limits.h"
#include "sandbox/channel.h"
#include "sandbox/files/root.h"
#include "sandbox/files/stand_ins.h"
#include "sandbox/gate/filter.h"
#include "sandbox/gvisor/gvisor.h"
#include "sandbox/gvisor/stage.h"
#include "sandbox/namespaces.h"
#include "sandbox/network/network.h"
#include "sandbox/reaper.h"
#include "sandbox/terminal/terminal.h"

static KM_RESULT close_descriptors(km_sandbox *sandbox, km_error *err) {
    size_t count = sandbox->view.bind_count;
    KM_AUTO(km_free_drop) int *keep = km_resize(NULL, count + 1, sizeof *keep);
    for (size_t i = 0; i < count; i++)
        keep[i] = sandbox->view.binds[i].tree;
    keep[count] = sandbox->channel;
    return km_fd_close_others(keep, count + 1, err);
}

/* In the launcher's process group, kill(0, ...) would reach outside. */
static KM_RESULT leave_session(km_sandbox *sandbox, km_error *err) {
    (void)sandbox;
    return setsid() < 0 ? km_fail_errno(err, "cannot start a session") : KM_OK;
}

/* This is the first use of a capability, so it is where a security module's refusal shows. */
static KM_RESULT name_host(km_sandbox *sandbox, km_error *err) {
    (void)sandbox;
    if (sethostname(KM_HOSTNAME, strlen(KM_HOSTNAME)) < 0 || setdomainname("", 0) < 0)
        return km_namespaces_refused("use the new namespaces", err);
    return KM_OK;
}

static KM_RESULT await_launcher(km_sandbox *sandbox, km_error *err) {
    km_note note;
    if (!km_note_receive(sandbox->channel, &note, NULL) || note.kind != KM_NOTE_PROCEED)
        return km_fail(err, KM_E_SYSTEM, "the launcher is gone");
    return KM_OK;
}

/* The capabilities in the new namespace outlast this, as neither id is that namespace's root. */
static KM_RESULT take_ids(km_sandbox *sandbox, km_error *err) {
    KM_TRY(await_launcher(sandbox, err));
    return sandbox->identity.is_root ? km_become(sandbox->identity.uid, err) : KM_OK;
}

/* Only now: a change of ids resets both settings, and an undumpable process can't have its ids mapped.
 * If the launcher died earlier, the next wait for it fails. */
static KM_RESULT tie_to_launcher(km_sandbox *sandbox, km_error *err) {
    (void)sandbox;
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return km_fail_errno(err, "cannot set init's process flags");
    return KM_OK;
}

static KM_RESULT route_to_proxy(km_sandbox *sandbox, km_error *err) {
    return km_network_build(&sandbox->sockets, err);
}

static KM_RESULT open_handles(km_sandbox *sandbox, km_error *err) {
    int *handles = sandbox->handles;
    handles[KM_HANDLE_SOCKET_TABLE] = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if ((handles[KM_HANDLE_ROOT] = open("/", O_PATH | O_CLOEXEC)) < 0 ||
        (handles[KM_HANDLE_USER_NAMESPACE] = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC)) < 0 ||
        (handles[KM_HANDLE_MOUNT_NAMESPACE] = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0)
        return km_fail_errno(err, "cannot open the sandbox's root and namespaces");
    return KM_OK;
}

/* The sandbox dies only once init has run, so nothing inside may lower its priority or pin it to a busy
 * processor. The kernel refuses that to a process that lacks one of the target's capabilities. So init keeps
 * one, which grants nothing in a user namespace. */
static KM_RESULT drop_privileges(km_sandbox *sandbox, km_error *err) {
    (void)sandbox;
    KM_TRY(km_drop_bounding_set(err));
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {0};
    kept[CAP_TO_INDEX(CAP_WAKE_ALARM)].permitted = CAP_TO_MASK(CAP_WAKE_ALARM);
    if (syscall(SYS_capset, &header, kept) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return km_fail_errno(err, "cannot drop capabilities");
    return KM_OK;
}

static KM_RESULT filter_system_calls(km_sandbox *sandbox, km_error *err) {
    km_note note;
    KM_AUTO(km_fds_drop) km_fds program = {0};
    if (!km_note_receive(sandbox->channel, &note, &program) || note.kind != KM_NOTE_FILTER ||
        program.count != 1)
        return km_fail(err, KM_E_SYSTEM, "the launcher sent no filter");
    int *notifications = km_uses_gvisor(sandbox->plan) ? NULL : &sandbox->handles[KM_HANDLE_NOTIFICATIONS];
    return km_filter_load(program.items[0], notifications, err);
}

static KM_RESULT hand_over_handles(km_sandbox *sandbox, km_error *err) {
    for (int handle = 0; handle < KM_HANDLE_COUNT; handle++) {
        KM_AUTO(km_fd_drop) int fd = km_fd_take(&sandbox->handles[handle]);
        km_note note = {.kind = KM_NOTE_HANDLE, .value = handle};
        if (fd >= 0 && !km_note_send(sandbox->channel, &note, &(km_fds){{fd}, 1}))
            return km_fail_errno(err, "cannot write to the launcher");
    }
    return KM_OK;
}

static KM_RESULT hand_over_sockets(km_sandbox *sandbox, km_error *err) {
    if (!km_note_send(sandbox->channel, &(km_note){.kind = KM_NOTE_READY}, &sandbox->sockets))
        return km_fail_errno(err, "cannot write to the launcher");
    km_fds_drop(&sandbox->sockets);
    return await_launcher(sandbox, err);
}

static const struct {
    const char *name;
    km_status (*run)(km_sandbox *sandbox, km_error *err);
} steps[] = {
    {"joining the cgroups", km_limits_join},
    {"closing descriptors", close_descriptors},
    {"keeping a program for gVisor", km_stage_keep_program},
    {"leaving the session", leave_session},
    {"naming the host", name_host},
    {"taking the sandbox's ids", take_ids},
    {"tying init to the launcher", tie_to_launcher},
    {"routing to the proxy", route_to_proxy},
    {"building the file view", km_root_build},
    {"preparing for gVisor", km_stage_prepare},
    {"making the terminal", km_terminal_enter},
    {"setting limits", km_limits_settle},
    {"opening handles", open_handles},
    {"dropping privileges", drop_privileges},
    {"filtering system calls", filter_system_calls},
    {"handing over the handles", hand_over_handles},
    {"handing over the sockets", hand_over_sockets},
};

_Noreturn void km_init_run(km_sandbox *sandbox) {
    km_error err = {0};
    for (size_t i = 0; i < KM_COUNT(steps); i++) {
        if (km_failed(steps[i].run(sandbox, &err))) {
            km_error_prefix(&err, "%s", steps[i].name);
            km_reaper_abort(sandbox->channel, KM_EXIT_NO_SANDBOX, &err);
        }
    }
    km_reaper_run(sandbox);
}
