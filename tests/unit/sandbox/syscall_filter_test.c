/* Each call is made in a child, with the filter and without. The arguments make the kernel itself fail
 * it, or touch only what the child owns, so the two results differ just where the filter steps in. */
#include "sandbox/syscall_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/sandbox/rig.h"

#define UPPER_HALF (1L << 32)

enum { FCHMODAT2 = 452, NO_FD = -1, NO_FILTER = 255, KILLED = 256 };

typedef struct {
    long number, arguments[4];
} call;

/* 0, an errno, or KILLED plus a signal. */
static int result_of(call attempt, bool is_filtered) {
    pid_t child = fork();
    if (child == 0) {
        km_error err;
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); /* no core file */
        if (is_filtered && km_failed(km_syscall_filter_load(&err)))
            _exit(NO_FILTER);
        const long *arguments = attempt.arguments;
        _exit(syscall(attempt.number, arguments[0], arguments[1], arguments[2], arguments[3]) < 0 ? errno
                                                                                                  : 0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : KILLED + WTERMSIG(status);
}

static void assert_refused(call attempt, int failure) {
    int with = result_of(attempt, true);
    int without = result_of(attempt, false);
    if (with != failure || without == failure)
        fail_msg("call %ld gives %d with the filter and %d without", attempt.number, with, without);
}

static void assert_untouched(call attempt) {
    assert_int_equal(result_of(attempt, true), result_of(attempt, false));
}

static void no_call_sets_a_setuid_or_setgid_bit(void **state) {
    (void)state;
    const long modes[] = {04755, 02755, 04755 | UPPER_HALF, 01777};
    for (size_t i = 0; i < KM_COUNT(modes); i++) {
        long mode = modes[i];
        const call calls[] = {
            {SYS_fchmod, {NO_FD, mode}},
            {SYS_fchmodat, {NO_FD, 0, mode}},
            {FCHMODAT2, {NO_FD, 0, mode}},
            {SYS_mknodat, {NO_FD, 0, S_IFREG | mode}},
            {SYS_openat, {NO_FD, 0, O_CREAT, mode}},
            {SYS_openat, {NO_FD, 0, O_TMPFILE | O_RDWR, mode}},
#ifdef SYS_open
            {SYS_open, {0, O_CREAT, mode}},
            {SYS_creat, {0, mode}},
            {SYS_chmod, {0, mode}},
            {SYS_mknod, {0, S_IFREG | mode}},
#endif
        };
        for (size_t j = 0; j < KM_COUNT(calls); j++) {
            if ((mode & (S_ISUID | S_ISGID)) != 0)
                assert_refused(calls[j], EPERM);
            else
                assert_untouched(calls[j]);
        }
    }
    assert_untouched((call){SYS_openat, {NO_FD, 0, O_RDONLY | O_DIRECTORY, 06777}});
}

static void calls_with_hidden_arguments_seem_not_to_exist(void **state) {
    (void)state;
    assert_refused((call){SYS_openat2, {NO_FD}}, ENOSYS);
    assert_refused((call){SYS_clone3, {0}}, ENOSYS);
    assert_int_equal(result_of((call){SYS_io_uring_setup, {0}}, true), ENOSYS);
}

static void namespaces_mounts_and_keyrings_are_refused(void **state) {
    (void)state;
    const long flags[] = {CLONE_NEWUSER, CLONE_NEWNS,  CLONE_NEWNET,   CLONE_NEWPID,
                          CLONE_NEWIPC,  CLONE_NEWUTS, CLONE_NEWCGROUP};
    for (size_t i = 0; i < KM_COUNT(flags); i++) { /* the second flag of each is invalid there */
        assert_refused((call){SYS_unshare, {flags[i] | CLONE_VFORK}}, EPERM);
        assert_refused((call){SYS_clone, {flags[i] | CLONE_THREAD}}, EPERM);
    }
    assert_untouched((call){SYS_unshare, {CLONE_FILES}});
    assert_refused((call){SYS_setns, {NO_FD}}, EPERM);
    assert_refused((call){SYS_mount, {0}}, EPERM);
    assert_refused((call){SYS_open_tree, {NO_FD}}, EPERM);
    assert_refused((call){SYS_keyctl, {-1}}, EPERM);
    assert_refused((call){SYS_add_key, {0}}, EPERM);
    assert_refused((call){SYS_request_key, {0}}, EPERM);
}

static void terminal_injection_is_refused_whatever_the_upper_bits(void **state) {
    (void)state;
    assert_refused((call){SYS_ioctl, {NO_FD, TIOCSTI}}, EPERM);
    assert_refused((call){SYS_ioctl, {NO_FD, TIOCSTI | UPPER_HALF}}, EPERM);
    assert_refused((call){SYS_ioctl, {NO_FD, TIOCLINUX | UPPER_HALF}}, EPERM);
    assert_untouched((call){SYS_ioctl, {NO_FD, TIOCGWINSZ}});
}

/* With this flag in its type the kernel makes no socket, and loads no module for one. */
enum { INVALID_FLAG = 1 << 30 };

static void only_four_socket_families_are_left(void **state) {
    (void)state;
    for (long family = 0; family < AF_MAX; family++) {
        call attempt = {SYS_socket, {family, SOCK_STREAM | INVALID_FLAG}};
        if (family == AF_UNIX || family == AF_INET || family == AF_INET6 || family == AF_NETLINK)
            assert_untouched(attempt);
        else
            assert_refused(attempt, EAFNOSUPPORT);
    }
    assert_refused((call){SYS_socket, {AF_VSOCK | UPPER_HALF, INVALID_FLAG}}, EAFNOSUPPORT);
    assert_refused((call){SYS_socketpair, {AF_TIPC, INVALID_FLAG}}, EAFNOSUPPORT);
}

static void only_tcp_and_udp_are_left(void **state) {
    (void)state;
    const long families[] = {AF_INET, AF_INET6};
    const long refused[][2] = {{SOCK_DGRAM, IPPROTO_ICMP},
                               {SOCK_DGRAM, IPPROTO_ICMPV6},
                               {SOCK_DGRAM, IPPROTO_UDPLITE},
                               {SOCK_STREAM, IPPROTO_MPTCP},
                               {SOCK_STREAM, IPPROTO_SCTP},
                               {SOCK_SEQPACKET, 0},
                               {SOCK_RAW, IPPROTO_UDP},
                               {SOCK_DCCP, 0},
                               {SOCK_PACKET, 0},
                               {SOCK_DGRAM, IPPROTO_ICMP | UPPER_HALF}};
    for (size_t i = 0; i < KM_COUNT(families); i++) {
        for (size_t j = 0; j < KM_COUNT(refused); j++)
            assert_refused((call){SYS_socket, {families[i], refused[j][0] | INVALID_FLAG, refused[j][1]}},
                           EPROTONOSUPPORT);
        assert_untouched((call){SYS_socket, {families[i], SOCK_STREAM | SOCK_CLOEXEC, IPPROTO_TCP}});
        assert_untouched((call){SYS_socket, {families[i], SOCK_DGRAM | SOCK_NONBLOCK, IPPROTO_UDP}});
    }
}

#ifdef __x86_64__
static void a_call_of_another_architecture_kills(void **state) {
    (void)state;
    assert_refused((call){__X32_SYSCALL_BIT | SYS_getpid, {0}}, KILLED + SIGSYS);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_call_sets_a_setuid_or_setgid_bit),
        cmocka_unit_test(calls_with_hidden_arguments_seem_not_to_exist),
        cmocka_unit_test(namespaces_mounts_and_keyrings_are_refused),
        cmocka_unit_test(terminal_injection_is_refused_whatever_the_upper_bits),
        cmocka_unit_test(only_four_socket_families_are_left),
        cmocka_unit_test(only_tcp_and_udp_are_left),
#ifdef __x86_64__
        cmocka_unit_test(a_call_of_another_architecture_kills),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
