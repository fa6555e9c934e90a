#include "sandbox/gate/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/gate/allowlist.h"
#include "sandbox/gate/refusals.h"

enum { NO_FLAGS = -1, BINARY_TREE = 2 };

typedef struct {
    scmp_filter_ctx context;
    int failure; /* the first, as a negative errno */
} filter;

/* Newer than some libseccomp, which then has no name for them. New calls have one number everywhere:
 * map_shadow_stack, futex_wake, futex_wait, futex_requeue and mseal. */
static const int new_plain_calls[] = {453, 454, 455, 456, 462};

/* Their arguments lie in memory, out of a filter's sight. Libraries try them first as a matter of course,
 * and on ENOSYS make the older call, which is judged. So nothing is refused, and nobody need hear of it. */
static const int replaceable_calls[] = {SCMP_SYS(clone3), SCMP_SYS(openat2)};

/* Which arguments hold the mode and the open flags. */
static const struct {
    int call;
    unsigned mode_at;
    int flags_at;
} calls_with_modes[] = {
    {SCMP_SYS(chmod), 1, NO_FLAGS},   {SCMP_SYS(fchmod), 1, NO_FLAGS}, {SCMP_SYS(fchmodat), 2, NO_FLAGS},
    {KM_CALL_FCHMODAT2, 2, NO_FLAGS}, {SCMP_SYS(creat), 1, NO_FLAGS},  {SCMP_SYS(mknod), 1, NO_FLAGS},
    {SCMP_SYS(mknodat), 2, NO_FLAGS}, {SCMP_SYS(open), 2, 1},          {SCMP_SYS(openat), 3, 2}};

/* These type into a terminal, paste into a console, and change how a terminal's bytes are read. */
static const uint32_t terminal_requests[] = {TIOCSTI, TIOCLINUX, TIOCSETD};

static struct scmp_arg_cmp masked(unsigned argument, uint64_t mask, uint64_t value) {
    return (struct scmp_arg_cmp){argument, SCMP_CMP_MASKED_EQ, mask, value};
}

static struct scmp_arg_cmp lacks(unsigned argument, uint64_t bits) {
    return masked(argument, bits, 0);
}

/* The kernel ignores the upper half of an int argument, so the filter must too. */
static struct scmp_arg_cmp equals(unsigned argument, uint32_t value) {
    return masked(argument, UINT32_MAX, value);
}

/* A call that this architecture lacks has a negative number. */
static void add(filter *rules, uint32_t action, int call, unsigned count, const struct scmp_arg_cmp *all) {
    if (rules->failure == 0 && call >= 0)
        rules->failure = seccomp_rule_add_array(rules->context, action, call, count, all);
}

static void allow(filter *rules, int call) {
    add(rules, SCMP_ACT_ALLOW, call, 0, NULL);
}

static void allow_if(filter *rules, int call, struct scmp_arg_cmp condition) {
    add(rules, SCMP_ACT_ALLOW, call, 1, &condition);
}

static void allow_named(filter *rules, const char *names) {
    for (km_slice rest = km_slice_of(names); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_word(&rest));
        allow(rules, seccomp_syscall_resolve_name(name));
    }
}

/* On the host a setuid file would run as the project's owner, who may be root. File capabilities need no
 * rule: setting them takes CAP_SETFCAP, which only a new user namespace could bring back. */
static void allow_plain_modes(filter *rules) {
    for (size_t i = 0; i < KM_COUNT(calls_with_modes); i++) {
        int call = calls_with_modes[i].call;
        allow_if(rules, call, lacks(calls_with_modes[i].mode_at, S_ISUID | S_ISGID));
        if (calls_with_modes[i].flags_at != NO_FLAGS)
            allow_if(rules, call,
                     lacks((unsigned)calls_with_modes[i].flags_at, O_CREAT | (O_TMPFILE & ~O_DIRECTORY)));
    }
}

/* A process that shares its working directory keeps sharing it after an exec, so the other could change what
 * the paths mean that the gate has just judged. Threads die at an exec. */
static void allow_plain_clones(filter *rules, bool is_gated) {
    allow_if(rules, SCMP_SYS(unshare), lacks(0, KM_NAMESPACE_FLAGS));
    allow_if(rules, SCMP_SYS(clone), lacks(0, KM_NAMESPACE_FLAGS | (is_gated ? CLONE_FS : 0)));
    if (is_gated)
        allow_if(rules, SCMP_SYS(clone), masked(0, KM_NAMESPACE_FLAGS | CLONE_THREAD, CLONE_THREAD));
}

static void allow_socket(filter *rules, uint32_t family, uint32_t type, uint32_t protocol) {
    struct scmp_arg_cmp all[] = {equals(0, family), masked(1, KM_SOCKET_TYPE_MASK, type),
                                 equals(2, protocol)};
    add(rules, SCMP_ACT_ALLOW, SCMP_SYS(socket), KM_COUNT(all), all);
}

/* Only TCP and UDP are redirected or logged, and some families, such as vsock, reach past a namespace. */
static void allow_sockets(filter *rules) {
    allow_if(rules, SCMP_SYS(socket), equals(0, AF_UNIX));
    allow_if(rules, SCMP_SYS(socketpair), equals(0, AF_UNIX));
    const uint32_t internets[] = {AF_INET, AF_INET6};
    for (size_t i = 0; i < KM_COUNT(internets); i++) {
        allow_socket(rules, internets[i], SOCK_STREAM, 0);
        allow_socket(rules, internets[i], SOCK_STREAM, IPPROTO_TCP);
        allow_socket(rules, internets[i], SOCK_DGRAM, 0);
        allow_socket(rules, internets[i], SOCK_DGRAM, IPPROTO_UDP);
    }
    const uint32_t listings[] = {NETLINK_ROUTE, NETLINK_SOCK_DIAG};
    for (size_t i = 0; i < KM_COUNT(listings); i++) {
        allow_socket(rules, AF_NETLINK, SOCK_RAW, listings[i]);
        allow_socket(rules, AF_NETLINK, SOCK_DGRAM, listings[i]);
    }
}

static bool starts_a_terminal_request(uint32_t mask, uint32_t bits) {
    for (size_t i = 0; i < KM_COUNT(terminal_requests); i++)
        if ((terminal_requests[i] & mask) == bits)
            return true;
    return false;
}

/* libseccomp can't say "none of these". But any other number leaves them all at some bit, counting from the
 * top, and each such parting is a masked comparison. libseccomp drops those that come twice. */
static void allow_other_ioctls(filter *rules) {
    for (size_t i = 0; i < KM_COUNT(terminal_requests); i++) {
        for (uint32_t bit = 1U << 31; bit != 0; bit >>= 1) {
            uint32_t mask = ~(bit - 1);
            uint32_t parting = (terminal_requests[i] ^ bit) & mask;
            if (!starts_a_terminal_request(mask, parting))
                allow_if(rules, SCMP_SYS(ioctl), masked(1, mask, parting));
        }
    }
}

static void allow_common(filter *rules) {
    for (size_t i = 0; i < KM_COUNT(new_plain_calls); i++)
        allow(rules, new_plain_calls[i]);
    for (size_t i = 0; i < KM_COUNT(replaceable_calls); i++)
        add(rules, SCMP_ACT_ERRNO(ENOSYS), replaceable_calls[i], 0, NULL);
    allow_plain_modes(rules);
    allow_sockets(rules);
    allow_other_ioctls(rules);
}

static void add_rules(filter *rules, km_filter_options options) {
    allow_named(rules, km_plain_calls);
    if (!options.is_gated)
        allow_named(rules, km_steering_calls);
    if (options.hears_failures)
        allow_if(rules, SCMP_SYS(exit_group), lacks(0, UINT8_MAX));
    else
        allow(rules, SCMP_SYS(exit_group));
    allow_plain_clones(rules, options.is_gated);
    allow_common(rules);
}

/* runsc is root in a user namespace, where it could set file capabilities that hold on the host. */
static void add_rules_for_runsc(filter *rules) {
    for (km_slice rest = km_slice_of(km_plain_calls); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_word(&rest));
        add(rules, strstr(name, "setxattr") != NULL ? SCMP_ACT_ERRNO(EOPNOTSUPP) : SCMP_ACT_ALLOW,
            seccomp_syscall_resolve_name(name), 0, NULL);
    }
    allow_named(rules, "execve exit_group ptrace clone unshare setns mount umount2 mount_setattr pivot_root "
                       "chroot sethostname");
    allow_common(rules);
}

static KM_RESULT begin(filter *rules, uint32_t otherwise, km_error *err) {
    *rules = (filter){.context = seccomp_init(otherwise)};
    if (rules->context == NULL)
        return km_fail(err, KM_E_SYSTEM, "keymoat needs a kernel with CONFIG_SECCOMP_FILTER");
    /* Another architecture numbers its calls differently, so no rule may apply to it. */
    rules->failure = seccomp_attr_set(rules->context, SCMP_FLTATR_ACT_BADARCH, otherwise);
    if (rules->failure == 0)
        rules->failure = seccomp_attr_set(rules->context, SCMP_FLTATR_CTL_OPTIMIZE, BINARY_TREE);
    return KM_OK;
}

static void filter_drop(filter *rules) {
    seccomp_release(rules->context);
}

static KM_RESULT compile(filter *rules, int *program, km_error *err) {
    KM_AUTO(km_fd_drop) int file = -1;
    KM_TRY(km_memfd_of(KM_SLICE(""), &file, err));
    if (rules->failure == 0)
        rules->failure = seccomp_export_bpf(rules->context, file);
    if (rules->failure != 0 || lseek(file, 0, SEEK_SET) < 0)
        return km_fail(err, KM_E_SYSTEM, "cannot compile the filter: %s", strerror(-rules->failure));
    *program = km_fd_take(&file);
    return KM_OK;
}

KM_RESULT km_filter_compile(km_filter_options options, int *program, km_error *err) {
    KM_AUTO(filter_drop) filter rules = {0};
    KM_TRY(begin(&rules, SCMP_ACT_NOTIFY, err));
    add_rules(&rules, options);
    return compile(&rules, program, err);
}

KM_RESULT km_filter_compile_for_runsc(int *program, km_error *err) {
    KM_AUTO(filter_drop) filter rules = {0};
    KM_TRY(begin(&rules, SCMP_ACT_ERRNO(EPERM), err));
    add_rules_for_runsc(&rules);
    return compile(&rules, program, err);
}

/* libseccomp 2.5 can't ask that only SIGKILL ends the wait for an answer, on which the gate relies. */
KM_RESULT km_filter_load(int program, int *notifications, km_error *err) {
    KM_AUTO(km_buffer_drop) km_buffer code = {0};
    KM_TRY(km_fd_read(program, "the filter", BPF_MAXINSNS * sizeof(struct sock_filter), &code, err));
    struct sock_fprog loaded = {(unsigned short)(km_buffer_len(&code) / sizeof(struct sock_filter)),
                                (void *)code.data};
    unsigned flags =
        notifications != NULL ? SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV : 0;
    int result = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &loaded);
    if (result < 0)
        return km_fail(err, KM_E_SYSTEM, "cannot load the filter (%s); %s", strerror(errno),
                       errno == EBUSY ? "another program, such as a container manager, already intercepts "
                                        "system calls here: start keymoat outside it"
                                      : "keymoat needs Linux 6.1 or later with CONFIG_SECCOMP_FILTER");
    if (notifications != NULL)
        *notifications = result;
    return KM_OK;
}
