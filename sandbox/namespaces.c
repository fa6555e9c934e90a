#include "sandbox/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/caps/limits.h"

enum {
    ALL_NAMESPACES = CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS |
                     CLONE_NEWCGROUP
};

#define HOLDER_STACK_BYTES KM_KIB(64)

static bool setting_is(const char *path, const char *value) {
    KM_AUTO(km_buffer_drop) km_buffer text = {0};
    km_error unused;
    return !km_failed(km_file_read(path, "a setting", KM_KIB(4), &text, &unused)) &&
           km_slice_eq(km_slice_trim(km_buffer_slice(&text)), km_slice_of(value));
}

static const char *likely_fix(int failure) {
    if (failure == ENOSPC || failure == EUSERS)
        return "a limit on namespaces is 0 or used up: see 'sysctl user', and raise it as in "
               "'sysctl -w user.max_user_namespaces=15000'";
    if (failure == EINVAL)
        return "keymoat needs a kernel with user, network, PID, IPC, UTS and cgroup namespaces";
    if (failure != EPERM && failure != EACCES && failure != ENOSYS)
        return "check the limits on memory and processes";
    if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0"))
        return "allow user namespaces with 'sysctl -w kernel.unprivileged_userns_clone=1'";
    if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"))
        return "AppArmor restricts user namespaces: install keymoat in /usr/local/bin, copy its profile "
               "deploy/apparmor/keymoat to /etc/apparmor.d/, and load it with "
               "'apparmor_parser -r /etc/apparmor.d/keymoat'";
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0)
        return "a seccomp filter is in force, as in a container or another keymoat; start a container with "
               "--security-opt seccomp=unconfined --security-opt apparmor=unconfined";
    return "a chroot or a security module forbids user namespaces; start keymoat outside it";
}

KM_RESULT km_namespaces_refused(const char *action, km_error *err) {
    int failure = errno;
    return km_fail(err, KM_E_SYSTEM, "cannot %s (%s); %s", action, strerror(failure), likely_fix(failure));
}

/* Not clone3, which containers commonly refuse. */
static pid_t fork_into(unsigned long namespaces) {
    return (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, NULL, NULL, NULL, NULL);
}

KM_RESULT km_namespaces_fork(km_sandbox *sandbox, km_error *err) {
    sandbox->init = km_limits_fork(sandbox->limits, ALL_NAMESPACES);
    if (sandbox->init < 0)
        sandbox->init = fork_into(ALL_NAMESPACES);
    return sandbox->init < 0 ? km_namespaces_refused("make the sandbox's namespaces", err) : KM_OK;
}

static KM_RESULT write_setting(pid_t child, const char *name, const char *text, km_error *err) {
    KM_AUTO(km_free_drop) char *path = km_format("/proc/%d/%s", child, name);
    if (!km_failed(km_file_write(path, km_slice_of(text), err)))
        return KM_OK;
    if (errno == EPERM || errno == EACCES)
        return km_namespaces_refused("map the ids of a user namespace", err);
    km_error_prefix(err, "keymoat needs a writable /proc of its own PID namespace");
    return (km_status){err->code};
}

KM_RESULT km_namespaces_map_ids(pid_t child, const km_identity *identity, km_error *err) {
    KM_AUTO(km_free_drop) char *users = km_format("%u %u 1", identity->uid, identity->host_uid);
    KM_AUTO(km_free_drop) char *groups = km_format("%u %u 1", identity->gid, identity->host_gid);
    if (!identity->is_root) /* the kernel's condition for an ordinary user's group map */
        KM_TRY(write_setting(child, "setgroups", "deny", err));
    KM_TRY(write_setting(child, "uid_map", users, err));
    return write_setting(child, "gid_map", groups, err);
}

/* Other ids stay themselves: a file whose user or group had no mapping could not be written or removed. */
static KM_RESULT map_owner(pid_t child, const char *name, unsigned owner, unsigned sandbox_id,
                           km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer map = {0};
    km_buffer_format(&map, "%u %u 1\n", owner, sandbox_id);
    if (owner > 0)
        km_buffer_format(&map, "0 0 %u\n", KM_MIN(owner, sandbox_id));
    if (owner + 1 < sandbox_id)
        km_buffer_format(&map, "%u %u %u\n", owner + 1, owner + 1, sandbox_id - owner - 1);
    return write_setting(child, name, km_buffer_text(&map), err);
}

static KM_RESULT map_and_open(pid_t holder, uid_t uid, gid_t gid, uid_t sandbox_id, int *namespace,
                              km_error *err) {
    KM_TRY(map_owner(holder, "uid_map", uid, sandbox_id, err));
    KM_TRY(map_owner(holder, "gid_map", gid, sandbox_id, err));
    KM_AUTO(km_free_drop) char *path = km_format("/proc/%d/ns/user", holder);
    *namespace = open(path, O_RDONLY | O_CLOEXEC);
    return *namespace < 0 ? km_fail_errno(err, "cannot open %s", path) : KM_OK;
}

/* A namespace needs a process in it until it is open. */
static int hold_namespace(void *parent) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && getppid() == *(const pid_t *)parent)
        pause();
    return 0;
}

/* The holder shares this process's memory, as a copy would take longer than all the rest. */
KM_RESULT km_namespace_for_owner(uid_t uid, gid_t gid, uid_t sandbox_id, int *namespace, km_error *err) {
    pid_t parent = getpid();
    KM_AUTO(km_free_drop) char *stack = km_must(malloc(HOLDER_STACK_BYTES));
    pid_t holder =
        clone(hold_namespace, stack + HOLDER_STACK_BYTES, CLONE_NEWUSER | CLONE_VM | SIGCHLD, &parent);
    if (holder < 0)
        return km_namespaces_refused("make a user namespace", err);
    km_status status = map_and_open(holder, uid, gid, sandbox_id, namespace, err);
    kill(holder, SIGKILL);
    waitpid(holder, NULL, 0);
    return status;
}
