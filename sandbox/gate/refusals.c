#include "sandbox/gate/refusals.h"

#include <errno.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/slice.h"
#include "sandbox/gate/allowlist.h"

enum { CALL_OPEN_TREE_ATTR = 467, X32_BIT = 1 << 30 };

/* Each of these gets EPERM. A call that is allowed with other arguments comes here only with the wrong ones.
 */
static const struct {
    const char *names, *reason;
} forbidden[] = {
    {"mount umount2 pivot_root chroot fsopen fsconfig fsmount fspick move_mount open_tree open_tree_attr "
     "mount_setattr open_by_handle_at",
     "a sandbox can't change or leave its view of the files"},
    {"clone unshare setns", "a sandbox can't make or enter namespaces; switch off the program's own sandbox"},
    {"chmod fchmod fchmodat fchmodat2 creat mknod mknodat open openat",
     "a sandbox can't set a setuid or setgid bit"},
    {"ioctl", "a sandbox can't type into a terminal or change its line discipline"},
    {"keyctl add_key request_key syslog", "the user's keyrings and the kernel's log are outside the sandbox"},
    {"bpf perf_event_open userfaultfd modify_ldt", "it is a usual tool of kernel exploits"},
    {"reboot kexec_load kexec_file_load init_module finit_module delete_module swapon swapoff acct iopl "
     "ioperm "
     "settimeofday clock_settime sethostname setdomainname vhangup",
     "a sandbox can't administer the machine"},
    {km_steering_calls, "under 'commands' no process may steer another, so debuggers don't work"},
};

bool km_call_is_foreign(const struct seccomp_data *call) {
    return call->arch != seccomp_arch_native() || (call->arch == SCMP_ARCH_X86_64 && call->nr >= X32_BIT);
}

static void name_call(const struct seccomp_data *call, km_refusal *out) {
    KM_AUTO(km_free_drop)
    char *known = call->nr >= 0 ? seccomp_syscall_resolve_num_arch(call->arch, call->nr) : NULL;
    const char *name = known != NULL                     ? known
                       : call->nr == KM_CALL_FCHMODAT2   ? "fchmodat2"
                       : call->nr == CALL_OPEN_TREE_ATTR ? "open_tree_attr"
                                                         : NULL;
    if (name != NULL)
        snprintf(out->name, sizeof out->name, "%s", name);
    else
        snprintf(out->name, sizeof out->name, "syscall_%d", call->nr);
}

static const char *why_forbidden(const char *name) {
    for (size_t i = 0; i < KM_COUNT(forbidden); i++)
        for (km_slice rest = km_slice_of(forbidden[i].names); rest.len > 0;)
            if (km_slice_eq(km_slice_word(&rest), km_slice_of(name)))
                return forbidden[i].reason;
    return NULL;
}

/* Programs try MPTCP, ICMP, udev's netlink and the like in passing. None tries vsock or raw packets so. */
static km_refusal refuse_socket(const struct seccomp_data *call) {
    int family = (int)call->args[0];
    int type = (int)call->args[1] & KM_SOCKET_TYPE_MASK;
    bool is_internet = family == AF_INET || family == AF_INET6;
    bool is_raw = family == AF_PACKET || (is_internet && (type == SOCK_RAW || type == SOCK_PACKET));
    return (km_refusal){.reason = "a sandbox has only TCP, UDP and Unix sockets",
                        .failure = is_internet || family == AF_NETLINK ? EPROTONOSUPPORT : EAFNOSUPPORT,
                        .is_probe = !is_raw && family != AF_VSOCK};
}

km_refusal km_refusal_of(const struct seccomp_data *call) {
    km_refusal out = {.failure = EPERM};
    bool is_foreign = km_call_is_foreign(call);
    if (is_foreign)
        out = (km_refusal){.reason = "it is a call of another architecture, as from a 32-bit program",
                           .failure = ENOSYS};
    else if (call->nr == SCMP_SYS(socket) || call->nr == SCMP_SYS(socketpair))
        out = refuse_socket(call);
    else if (call->nr == SCMP_SYS(clone) && (call->args[0] & KM_NAMESPACE_FLAGS) == 0)
        out.reason = "under 'commands' only threads may share a working directory";
    name_call(call, &out);
    if (out.reason == NULL)
        out.reason = why_forbidden(out.name);
    if (out.reason == NULL) {
        out.reason = "it is not on the allowlist, so it seems not to exist";
        out.failure = ENOSYS;
        out.is_probe = true;
    }
    return out;
}
