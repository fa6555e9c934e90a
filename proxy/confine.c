#include "proxy/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/privilege.h"

static KM_RESULT drop_privileges(km_error *err) {
    if (geteuid() == 0) {
        uid_t id = 0;
        KM_TRY(km_spare_id(KM_ROLE_PROXY, &id, err));
        KM_TRY(km_drop_bounding_set(err));
        KM_TRY(km_become(id, err));
    }
    KM_TRY(km_drop_capabilities(err));
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return km_fail_errno(err, "cannot make the proxy undumpable");
    return KM_OK;
}

/* Every right over files that this version of Landlock knows. They are numbered from bit 0. */
static uint64_t all_file_rights(long version) {
    unsigned count = version >= 5 ? 16 : version >= 3 ? 15 : version == 2 ? 14 : 13;
    return (UINT64_C(1) << count) - 1;
}

static KM_RESULT close_file_system(km_error *err) {
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 0)
        return km_fail_errno(err,
                             "this kernel offers no Landlock, which confines the proxy (add 'landlock' to "
                             "the lsm= boot parameter, or allow it in the container's seccomp profile)");
    struct landlock_ruleset_attr everything = {.handled_access_fs = all_file_rights(version)};
    KM_AUTO(km_fd_drop)
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &everything, sizeof everything, 0);
    /* c-ares 1.18 draws its query ids from here, and would fall back on rand() without a word. */
    KM_AUTO(km_fd_drop) int random = open("/dev/urandom", O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = {.allowed_access = LANDLOCK_ACCESS_FS_READ_FILE,
                                              .parent_fd = random};
    if (ruleset < 0 || random < 0 ||
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0 ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return km_fail_errno(err, "cannot confine the proxy with Landlock");
    return KM_OK;
}

/* Names that an architecture lacks are passed over by libseccomp. */
static const int plain_calls[] = {
    SCMP_SYS(read),         SCMP_SYS(write),           SCMP_SYS(writev),         SCMP_SYS(close),
    SCMP_SYS(lseek),        SCMP_SYS(fstat),           SCMP_SYS(newfstatat),     SCMP_SYS(recvfrom),
    SCMP_SYS(recvmsg),      SCMP_SYS(sendto),          SCMP_SYS(sendmsg),        SCMP_SYS(accept4),
    SCMP_SYS(connect),      SCMP_SYS(shutdown),        SCMP_SYS(getsockopt),     SCMP_SYS(setsockopt),
    SCMP_SYS(getsockname),  SCMP_SYS(getpeername),     SCMP_SYS(epoll_create1),  SCMP_SYS(epoll_ctl),
    SCMP_SYS(epoll_wait),   SCMP_SYS(epoll_pwait),     SCMP_SYS(eventfd2),       SCMP_SYS(pipe2),
    SCMP_SYS(brk),          SCMP_SYS(munmap),          SCMP_SYS(mremap),         SCMP_SYS(madvise),
    SCMP_SYS(futex),        SCMP_SYS(getrandom),       SCMP_SYS(clock_gettime),  SCMP_SYS(clock_getres),
    SCMP_SYS(gettimeofday), SCMP_SYS(getpid),          SCMP_SYS(gettid),         SCMP_SYS(uname),
    SCMP_SYS(sysinfo),      SCMP_SYS(rt_sigaction),    SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
    SCMP_SYS(sigaltstack),  SCMP_SYS(restart_syscall), SCMP_SYS(exit),           SCMP_SYS(exit_group),
    SCMP_SYS(fdatasync),
};

typedef struct {
    int call;
    unsigned count;
    struct scmp_arg_cmp conditions[3];
} conditional_call;

#define IS(index, value)                                                                                     \
    { index, SCMP_CMP_EQ, value, 0 }
#define HAS(index, mask, value)                                                                              \
    { index, SCMP_CMP_MASKED_EQ, mask, value }

/* Threads, and the steward's waiting and its reopening of the log. No call here makes a process. */
static bool allow_threads(scmp_filter_ctx filter) {
    static const int calls[] = {SCMP_SYS(set_robust_list),
                                SCMP_SYS(rseq),
                                SCMP_SYS(sched_getaffinity),
                                SCMP_SYS(sched_yield),
                                SCMP_SYS(poll),
                                SCMP_SYS(ppoll),
                                SCMP_SYS(dup3)};
    for (size_t i = 0; i < KM_COUNT(calls); i++)
        if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0) < 0)
            return false;
    const struct scmp_arg_cmp makes_thread =
        HAS(0, CLONE_THREAD | CLONE_NEWNET | CLONE_NEWUSER, CLONE_THREAD);
    return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1, &makes_thread) == 0;
}

static bool allow_calls(scmp_filter_ctx filter) {
    enum { SOCKET_TYPE = 0xf };
    const conditional_call conditional_calls[] = {
        {SCMP_SYS(socket), 3, {IS(0, AF_INET), HAS(1, SOCKET_TYPE, SOCK_STREAM), IS(2, 0)}},
        {SCMP_SYS(socket), 3, {IS(0, AF_INET), HAS(1, SOCKET_TYPE, SOCK_DGRAM), IS(2, 0)}},
        {SCMP_SYS(socket), 3, {IS(0, AF_INET6), HAS(1, SOCKET_TYPE, SOCK_STREAM), IS(2, 0)}},
        {SCMP_SYS(socket), 3, {IS(0, AF_INET6), HAS(1, SOCKET_TYPE, SOCK_DGRAM), IS(2, 0)}},
        /* On Linux 6.1 Landlock doesn't cover truncating. */
        {SCMP_SYS(openat), 1, {HAS(2, O_ACCMODE | O_CREAT | O_TRUNC | O_PATH, O_RDONLY)}},
        {SCMP_SYS(mmap), 1, {HAS(2, PROT_EXEC, 0)}},
        {SCMP_SYS(mprotect), 1, {HAS(2, PROT_EXEC, 0)}},
        {SCMP_SYS(ioctl), 1, {IS(1, FIONBIO)}},
        {SCMP_SYS(fcntl), 1, {IS(1, F_GETFL)}},
        {SCMP_SYS(fcntl), 1, {IS(1, F_SETFL)}},
        {SCMP_SYS(fcntl), 1, {IS(1, F_GETFD)}},
        {SCMP_SYS(fcntl), 1, {IS(1, F_SETFD)}},
        {SCMP_SYS(tgkill), 1, {IS(0, (scmp_datum_t)getpid())}}, /* abort() */
    };
    for (size_t i = 0; i < KM_COUNT(plain_calls); i++)
        if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0) < 0)
            return false;
    for (size_t i = 0; i < KM_COUNT(conditional_calls); i++) {
        const conditional_call *allowed = &conditional_calls[i];
        if (seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, allowed->call, allowed->count,
                                   allowed->conditions) < 0)
            return false;
    }
    return true;
}

/* Other calls fail and don't kill: libraries probe for newer ones, and each has a way without. */
static KM_RESULT limit_system_calls(bool has_threads, km_error *err) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
    bool is_loaded = filter != NULL && allow_calls(filter) && (!has_threads || allow_threads(filter)) &&
                     seccomp_load(filter) == 0;
    seccomp_release(filter);
    if (!is_loaded)
        return km_fail(err, KM_E_SYSTEM, "cannot confine the proxy: the kernel needs CONFIG_SECCOMP_FILTER");
    return KM_OK;
}

KM_RESULT km_proxy_confine(bool has_threads, km_error *err) {
    KM_TRY(drop_privileges(err));
    KM_TRY(close_file_system(err));
    return limit_system_calls(has_threads, err);
}
