#include "sandbox/syscall_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/memory.h"

/* Newer than some libseccomp and kernel headers. New calls have one number on all architectures. */
enum { CALL_FCHMODAT2 = 452, CALL_OPEN_TREE_ATTR = 467 };
enum { NO_FLAGS = -1, SOCKET_TYPE_MASK = 0xf };

typedef struct {
    scmp_filter_ctx context;
    int failure; /* the first, as a negative errno */
} filter;

/* Their arguments lie in memory, out of a filter's sight. On ENOSYS programs fall back to older calls. */
static const int opaque_calls[] = {SCMP_SYS(clone3), SCMP_SYS(openat2), SCMP_SYS(io_uring_setup),
                                   SCMP_SYS(io_uring_enter), SCMP_SYS(io_uring_register)};

static const int forbidden_calls[] = {
    /* Mounts and namespaces. */
    SCMP_SYS(mount), SCMP_SYS(umount2), SCMP_SYS(pivot_root), SCMP_SYS(chroot), SCMP_SYS(fsopen),
    SCMP_SYS(fsconfig), SCMP_SYS(fsmount), SCMP_SYS(fspick), SCMP_SYS(move_mount), SCMP_SYS(open_tree),
    CALL_OPEN_TREE_ATTR, SCMP_SYS(mount_setattr), SCMP_SYS(setns), SCMP_SYS(open_by_handle_at),
    /* No namespace separates the user's keyrings or the kernel's log. */
    SCMP_SYS(keyctl), SCMP_SYS(add_key), SCMP_SYS(request_key), SCMP_SYS(syslog),
    /* The usual tools of kernel exploits. */
    SCMP_SYS(bpf), SCMP_SYS(perf_event_open), SCMP_SYS(userfaultfd)};

/* Which arguments hold the mode and the open flags. mkdir is absent because it ignores these bits. */
static const struct {
    int call;
    unsigned mode_at;
    int flags_at;
} calls_with_modes[] = {
    {SCMP_SYS(chmod), 1, NO_FLAGS},   {SCMP_SYS(fchmod), 1, NO_FLAGS}, {SCMP_SYS(fchmodat), 2, NO_FLAGS},
    {CALL_FCHMODAT2, 2, NO_FLAGS},    {SCMP_SYS(creat), 1, NO_FLAGS},  {SCMP_SYS(mknod), 1, NO_FLAGS},
    {SCMP_SYS(mknodat), 2, NO_FLAGS}, {SCMP_SYS(open), 2, 1},          {SCMP_SYS(openat), 3, 2}};

static const unsigned namespace_flags[] = {CLONE_NEWUSER, CLONE_NEWNS,  CLONE_NEWNET,    CLONE_NEWPID,
                                           CLONE_NEWIPC,  CLONE_NEWUTS, CLONE_NEWCGROUP, CLONE_NEWTIME};

/* These type into a terminal, paste into a console, and change how a terminal's bytes are read. */
static const unsigned terminal_requests[] = {TIOCSTI, TIOCLINUX, TIOCSETD};

static struct scmp_arg_cmp masked(unsigned argument, uint64_t mask, uint64_t value) {
    return (struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, mask, value};
}

static struct scmp_arg_cmp has_bits(unsigned argument, uint64_t bits) {
    return masked(argument, bits, bits);
}

/* The kernel ignores the upper half of an int argument, so the filter must too. */
static struct scmp_arg_cmp equals(unsigned argument, uint32_t value) {
    return masked(argument, UINT32_MAX, value);
}

static struct scmp_arg_cmp exceeds(unsigned argument, uint32_t value) {
    return (struct scmp_arg_cmp){argument, SCMP_CMP_GT, value, 0};
}

static void refuse(filter *rules, int call, unsigned failure, unsigned count,
                   const struct scmp_arg_cmp *all) {
    if (rules->failure == 0)
        rules->failure = seccomp_rule_add_array(rules->context, SCMP_ACT_ERRNO(failure), call, count, all);
}

static void refuse_if(filter *rules, int call, unsigned failure, struct scmp_arg_cmp condition) {
    refuse(rules, call, failure, 1, &condition);
}

static void refuse_if_both(filter *rules, int call, unsigned failure, struct scmp_arg_cmp first,
                           struct scmp_arg_cmp second) {
    refuse(rules, call, failure, 2, (struct scmp_arg_cmp[]){first, second});
}

/* On the host such a file would run as the project's owner, who may be root. File capabilities need no
 * rule: setting them takes CAP_SETFCAP, which only a new user namespace could bring back. */
static void refuse_mode_bit(filter *rules, mode_t bit) {
    for (size_t i = 0; i < KM_COUNT(calls_with_modes); i++) {
        int call = calls_with_modes[i].call;
        struct scmp_arg_cmp has_bit = has_bits(calls_with_modes[i].mode_at, bit);
        if (calls_with_modes[i].flags_at == NO_FLAGS) {
            refuse_if(rules, call, EPERM, has_bit);
            continue;
        }
        unsigned flags_at = (unsigned)calls_with_modes[i].flags_at;
        refuse_if_both(rules, call, EPERM, has_bits(flags_at, O_CREAT), has_bit);
        refuse_if_both(rules, call, EPERM, has_bits(flags_at, O_TMPFILE & ~O_DIRECTORY), has_bit);
    }
}

static void refuse_namespaces(filter *rules) {
    for (size_t i = 0; i < KM_COUNT(namespace_flags); i++) {
        refuse_if(rules, SCMP_SYS(unshare), EPERM, has_bits(0, namespace_flags[i]));
        refuse_if(rules, SCMP_SYS(clone), EPERM, has_bits(0, namespace_flags[i]));
    }
}

/* Some families, such as vsock, reach past a network namespace. */
static void refuse_other_families(filter *rules, int call) {
    refuse_if(rules, call, EAFNOSUPPORT, exceeds(0, AF_NETLINK));
    for (uint32_t family = 0; family < AF_NETLINK; family++)
        if (family != AF_UNIX && family != AF_INET && family != AF_INET6)
            refuse_if(rules, call, EAFNOSUPPORT, equals(0, family));
}

/* Only TCP and UDP are redirected or logged. With protocol 0 the type alone can choose another. */
static void refuse_other_protocols(filter *rules, uint32_t family) {
    int call = SCMP_SYS(socket);
    refuse_if_both(rules, call, EPROTONOSUPPORT, equals(0, family), exceeds(2, IPPROTO_UDP));
    for (uint32_t protocol = 1; protocol < IPPROTO_UDP; protocol++)
        if (protocol != IPPROTO_TCP)
            refuse_if_both(rules, call, EPROTONOSUPPORT, equals(0, family), equals(2, protocol));
    for (uint32_t type = SOCK_RAW; type <= SOCK_PACKET; type++)
        refuse_if_both(rules, call, EPROTONOSUPPORT, equals(0, family), masked(1, SOCKET_TYPE_MASK, type));
}

static void add_rules(filter *rules) {
    for (size_t i = 0; i < KM_COUNT(opaque_calls); i++)
        refuse(rules, opaque_calls[i], ENOSYS, 0, NULL);
    for (size_t i = 0; i < KM_COUNT(forbidden_calls); i++)
        refuse(rules, forbidden_calls[i], EPERM, 0, NULL);
    for (size_t i = 0; i < KM_COUNT(terminal_requests); i++)
        refuse_if(rules, SCMP_SYS(ioctl), EPERM, equals(1, terminal_requests[i]));
    refuse_mode_bit(rules, S_ISUID);
    refuse_mode_bit(rules, S_ISGID);
    refuse_namespaces(rules);
    refuse_other_families(rules, SCMP_SYS(socket));
    refuse_other_families(rules, SCMP_SYS(socketpair));
    refuse_other_protocols(rules, AF_INET);
    refuse_other_protocols(rules, AF_INET6);
}

KM_RESULT km_syscall_filter_load(km_error *err) {
    filter rules = {.context = km_must(seccomp_init(SCMP_ACT_ALLOW))};
    /* Another architecture numbers its calls differently, and would slip past every rule. */
    rules.failure = seccomp_attr_set(rules.context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    add_rules(&rules);
    if (rules.failure == 0)
        rules.failure = seccomp_load(rules.context);
    seccomp_release(rules.context);
    if (rules.failure != 0)
        return km_fail(err, KM_E_SYSTEM,
                       "cannot load the filter (%s); keymoat needs a kernel with CONFIG_SECCOMP_FILTER",
                       strerror(-rules.failure));
    return KM_OK;
}
