#include "sandbox/gvisor/automount.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/exit_status.h"
#include "base/file.h"

static const struct {
    int call;
    unsigned flags_at;
} stat_calls[] = {{SCMP_SYS(statx), 2}, {SCMP_SYS(newfstatat), 3}};

enum { OPTIONS = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK };

static bool is_flag_refused(void) {
    struct stat status;
    return fstatat(AT_FDCWD, "/", &status, AT_NO_AUTOMOUNT) < 0 && errno == EINVAL;
}

/* The tracer is told which argument has the flag. */
static bool hold_flagged_calls(void) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int failure = filter == NULL ? -1 : seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
    for (size_t i = 0; i < KM_COUNT(stat_calls) && failure == 0; i++) {
        unsigned at = stat_calls[i].flags_at;
        failure = seccomp_rule_add(filter, SCMP_ACT_TRACE(at), stat_calls[i].call, 1,
                                   SCMP_CMP(at, SCMP_CMP_MASKED_EQ, AT_NO_AUTOMOUNT, AT_NO_AUTOMOUNT));
    }
    if (failure == 0)
        failure = seccomp_load(filter);
    seccomp_release(filter);
    return failure == 0;
}

static long trace(int request, pid_t thread, uintptr_t address, uintptr_t data) {
    return syscall(SYS_ptrace, request, thread, address, data);
}

KM_RESULT km_automount_fork(pid_t *child, km_error *err) {
    bool is_needed = is_flag_refused();
    int ends[2];
    if ((is_needed && !hold_flagged_calls()) || pipe2(ends, O_CLOEXEC) < 0)
        return km_fail_errno(err, "cannot prepare to start the command");
    KM_AUTO(km_fd_drop) int waiting = ends[0];
    KM_AUTO(km_fd_drop) int releasing = ends[1];
    if ((*child = fork()) < 0)
        return km_fail_errno(err, "cannot start the command");
    char go = 0;
    if (*child == 0) {
        km_fd_drop(&releasing);
        if (read(waiting, &go, 1) != 1)
            _exit(KM_EXIT_NO_SANDBOX);
    } else if ((is_needed && trace(PTRACE_SEIZE, *child, 0, OPTIONS) < 0) || write(releasing, &go, 1) != 1) {
        return km_fail_errno(err, "cannot trace the command");
    }
    return KM_OK;
}

static unsigned long long *argument(struct user_regs_struct *registers, unsigned long at) {
#ifdef __aarch64__
    return &registers->regs[at == 2 ? 2 : 3];
#else
    return at == 2 ? &registers->rdx : &registers->r10;
#endif
}

static void clear_flag(pid_t thread) {
    unsigned long at = 0;
    struct user_regs_struct registers = {0};
    struct iovec all = {&registers, sizeof registers};
    if (trace(PTRACE_GETEVENTMSG, thread, 0, (uintptr_t)&at) < 0 ||
        trace(PTRACE_GETREGSET, thread, NT_PRSTATUS, (uintptr_t)&all) < 0)
        return;
    *argument(&registers, at) &= ~(unsigned long long)AT_NO_AUTOMOUNT;
    trace(PTRACE_SETREGSET, thread, NT_PRSTATUS, (uintptr_t)&all);
}

bool km_automount_resume(pid_t thread, int status) {
    int event = status >> 16;
    int signal = WSTOPSIG(status);
    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
        trace(PTRACE_LISTEN, thread, 0, 0);
        return false;
    }
    if (event == PTRACE_EVENT_SECCOMP)
        clear_flag(thread);
    return trace(PTRACE_CONT, thread, 0, event == 0 ? (uintptr_t)signal : 0) == 0;
}
