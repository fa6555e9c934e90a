/* Each call is made in a child, with the filter and without. The arguments make the kernel itself fail
 * it, or touch only what the child owns, so the two results differ just where the filter steps in. With
 * nobody listening, a call that the filter holds for the launcher gets ENOSYS. */
#include "sandbox/gate/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "sandbox/gate/allowlist.h"
#include "sandbox/gate/refusals.h"
#include "tests/unit/sandbox/rig.h"

#define UPPER_HALF (1L << 32)

enum { FCHMODAT2 = 452, NO_FD = -1, NO_FILTER = 255, KILLED = 256 };

typedef struct {
    long number, arguments[4];
} call;

static km_filter_options options;

/* 0, an errno, or KILLED plus a signal. */
static int result_of(call attempt, bool is_filtered) {
    pid_t child = fork();
    if (child == 0) {
        km_error err;
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); /* no core file */
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        int program = -1;
        int notifications = -1;
        if (is_filtered &&
            (km_failed(km_filter_compile(options, &program, &err)) ||
             km_failed(km_filter_load(program, &notifications, &err)) || close(notifications) < 0))
            _exit(NO_FILTER);
        const long *arguments = attempt.arguments;
        _exit(syscall(attempt.number, arguments[0], arguments[1], arguments[2], arguments[3]) < 0 ? errno
                                                                                                  : 0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : KILLED + WTERMSIG(status);
}

static km_refusal refusal_of(call attempt) {
    struct seccomp_data data = {.nr = (int)attempt.number, .arch = seccomp_arch_native()};
    memcpy(data.args, attempt.arguments, sizeof attempt.arguments);
    return km_refusal_of(&data);
}

static void assert_held(call attempt) {
    int with = result_of(attempt, true);
    int without = result_of(attempt, false);
    if (with != ENOSYS || without == ENOSYS)
        fail_msg("call %ld gives %d with the filter and %d without", attempt.number, with, without);
}

static void assert_refused(call attempt, int failure) {
    assert_held(attempt);
    assert_int_equal(refusal_of(attempt).failure, failure);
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
    assert_refused((call){SYS_ioctl, {NO_FD, TIOCSETD}}, EPERM);
    const long neighbours[] = {0,        TIOCGWINSZ, TIOCOUTQ,           TIOCCONS,  TIOCNOTTY,
                               TIOCGETD, FIONREAD,   TIOCSTI | 1L << 31, UINT32_MAX};
    for (size_t i = 0; i < KM_COUNT(neighbours); i++)
        assert_untouched((call){SYS_ioctl, {NO_FD, neighbours[i]}});
}

/* With this flag in its type the kernel makes no socket, and loads no module for one. */
enum { INVALID_FLAG = 1 << 30 };

static void only_four_socket_families_are_left(void **state) {
    (void)state;
    for (long family = 0; family < AF_MAX; family++) {
        call attempt = {SYS_socket, {family, SOCK_STREAM | INVALID_FLAG}};
        if (family == AF_UNIX || family == AF_INET || family == AF_INET6)
            assert_untouched(attempt);
        else if (family != AF_NETLINK)
            assert_refused(attempt, EAFNOSUPPORT);
    }
    assert_refused((call){SYS_socket, {AF_VSOCK | UPPER_HALF, INVALID_FLAG}}, EAFNOSUPPORT);
    assert_untouched((call){SYS_socket, {AF_NETLINK, SOCK_RAW | INVALID_FLAG, NETLINK_ROUTE}});
    assert_refused((call){SYS_socket, {AF_NETLINK, SOCK_RAW | INVALID_FLAG, NETLINK_NETFILTER}},
                   EPROTONOSUPPORT);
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

static void every_exec_is_held(void **state) {
    (void)state;
    assert_held((call){SYS_execve, {0}});
    assert_held((call){SYS_execveat, {NO_FD}});
}

static void under_a_gate_no_process_steers_another(void **state) {
    (void)state;
    const call steering[] = {{SYS_ptrace, {-1}},
                             {SYS_process_vm_writev, {0}},
                             {SYS_pidfd_getfd, {NO_FD}},
                             {SYS_clone, {CLONE_FS | CLONE_SIGHAND}}};
    for (size_t i = 0; i < KM_COUNT(steering); i++) {
        assert_untouched(steering[i]);
        options.is_gated = true;
        assert_refused(steering[i], EPERM);
        assert_untouched((call){SYS_clone, {CLONE_FS | CLONE_THREAD}});
        options.is_gated = false;
    }
}

static void only_what_programs_try_in_passing_is_a_probe(void **state) {
    (void)state;
    assert_true(refusal_of((call){SYS_io_uring_setup, {0}}).is_probe);
    assert_true(refusal_of((call){SYS_socket, {AF_INET, SOCK_STREAM, IPPROTO_MPTCP}}).is_probe);
    assert_string_equal(refusal_of((call){9999, {0}}).name, "syscall_9999");
    assert_false(refusal_of((call){SYS_socket, {AF_VSOCK, SOCK_STREAM}}).is_probe);
    assert_false(refusal_of((call){SYS_socket, {AF_INET, SOCK_RAW}}).is_probe);
    assert_false(refusal_of((call){SYS_bpf, {0}}).is_probe);
}

/* A misspelt name would be left out without a word. */
static void libseccomp_knows_every_name_on_the_allowlist(void **state) {
    (void)state;
    KM_AUTO(km_free_drop) char *names = km_format("%s %s", km_plain_calls, km_steering_calls);
    for (km_slice rest = km_slice_of(names); rest.len > 0;) {
        KM_AUTO(km_free_drop) char *name = km_slice_dup(km_slice_word(&rest));
        if (seccomp_syscall_resolve_name(name) == __NR_SCMP_ERROR)
            fail_msg("there is no call %s", name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_call_sets_a_setuid_or_setgid_bit),
        cmocka_unit_test(calls_with_hidden_arguments_seem_not_to_exist),
        cmocka_unit_test(namespaces_mounts_and_keyrings_are_refused),
        cmocka_unit_test(terminal_injection_is_refused_whatever_the_upper_bits),
        cmocka_unit_test(only_four_socket_families_are_left),
        cmocka_unit_test(only_tcp_and_udp_are_left),
        cmocka_unit_test(every_exec_is_held),
        cmocka_unit_test(under_a_gate_no_process_steers_another),
        cmocka_unit_test(only_what_programs_try_in_passing_is_a_probe),
        cmocka_unit_test(libseccomp_knows_every_name_on_the_allowlist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
