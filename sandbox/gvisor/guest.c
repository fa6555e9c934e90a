#include "sandbox/gvisor/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/control/message.h"
#include "base/exit_status.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/privilege.h"
#include "base/text.h"
#include "sandbox/gvisor/automount.h"
#include "sandbox/gvisor/line.h"

enum { MAX_REAPED_AT_ONCE = 64 };

typedef struct {
    km_strings argv, environment;
    char *folder;
    json_int_t uid, gid;
    int file_mask;
} order;

static KM_RESULT take_order(int line, order *out, km_error *err) {
    KM_AUTO(km_inbox_drop) km_inbox inbox = {0};
    KM_AUTO(km_json_drop) json_t *message = NULL;
    while (message == NULL) { /* older gVisor refuses km_inbox_fill's flags, and its `read` doesn't wait */
        ssize_t got = recv(line, km_buffer_reserve(&inbox.bytes, KM_KIB(64)), KM_KIB(64), 0);
        if (got <= 0)
            return km_fail(err, KM_E_CONTROL, "the order is cut short");
        km_buffer_commit(&inbox.bytes, (size_t)got);
        KM_TRY(km_inbox_take(&inbox, &message, err));
    }
    out->folder = km_json_to_string(json_object_get(message, "folder"));
    if (json_unpack(message, "{s:I, s:I, s:i}", "uid", &out->uid, "gid", &out->gid, "umask",
                    &out->file_mask) < 0 ||
        !km_json_to_strings(json_object_get(message, "argv"), &out->argv) ||
        !km_json_to_strings(json_object_get(message, "env"), &out->environment) || out->folder == NULL ||
        out->argv.count == 0)
        return km_fail(err, KM_E_CONTROL, "the order is malformed");
    return KM_OK;
}

static KM_RESULT map_id(const char *map, json_int_t id, km_error *err) {
    KM_AUTO(km_free_drop) char *text = km_format("%lld 0 1\n", (long long)id);
    return km_file_write(map, km_slice_of(text), err);
}

/* To the gofer, the sandbox's user is root. This gives that user, and so its files, the usual ids back. */
static KM_RESULT take_ids(const order *wanted, km_error *err) {
    if (unshare(CLONE_NEWUSER) < 0)
        return km_fail_errno(err, "cannot make a user namespace");
    if (access("/proc/self/setgroups", F_OK) == 0)
        KM_TRY(km_file_write("/proc/self/setgroups", KM_SLICE("deny"), err));
    KM_TRY(map_id("/proc/self/uid_map", wanted->uid, err));
    KM_TRY(map_id("/proc/self/gid_map", wanted->gid, err));
    KM_TRY(km_drop_bounding_set(err));
    return km_drop_capabilities(err);
}

/* runsc makes each of the host's descriptors non-blocking as it takes it in. So where two streams are one
 * file, it takes the second for non-blocking, and the command would get EAGAIN. This leaves the host's alone.
 */
static KM_RESULT make_streams_blocking(km_error *err) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int flags = fcntl(fd, F_GETFL);
        if (flags < 0 || fcntl(fd, F_SETFL, flags & ~O_NONBLOCK) < 0)
            return km_fail_errno(err, "cannot make descriptor %d blocking", fd);
    }
    return KM_OK;
}

static _Noreturn void execute(const order *wanted, int line) {
    setpgid(0, 0);
    tcsetpgrp(STDIN_FILENO, getpid()); /* if it is a terminal */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    umask((mode_t)wanted->file_mask);
    environ = wanted->environment.items;
    execvp(wanted->argv.items[0], wanted->argv.items);
    km_line_say(line, KM_WORD_EXEC_FAILED, errno);
    _exit(KM_EXIT_CANNOT_RUN);
}

/* gVisor may tell a tracer of one stop twice, and the second would suspend the job again after `fg`. */
static void reap(pid_t command, int line) {
    static bool is_held_stopped;
    int status = 0;
    for (int i = 0; i < MAX_REAPED_AT_ONCE; i++) {
        pid_t child = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL);
        if (child <= 0)
            return;
        bool goes_on = WIFSTOPPED(status) && km_automount_resume(child, status);
        if (child != command)
            continue;
        if (!goes_on && !(is_held_stopped && WIFSTOPPED(status)))
            km_line_say(line, KM_WORD_CHANGED, status);
        is_held_stopped = !goes_on && (is_held_stopped || status >> 16 == PTRACE_EVENT_STOP);
    }
    kill(getpid(), SIGCHLD); /* the rest in a later turn, so that signals get through */
}

static void pass_on(pid_t command, km_word word) {
    pid_t foreground = word.kind == KM_WORD_SIGNAL_FOREGROUND ? tcgetpgrp(STDIN_FILENO) : -1;
    pid_t group = foreground > 1 ? foreground : command;
    if (word.kind == KM_WORD_SIGNAL_COMMAND || kill(-group, word.value) < 0)
        kill(command, word.value);
}

/* Returns once the deputy has hung up. */
static KM_RESULT attend(pid_t command, int children, int line, km_error *err) {
    km_line_say(line, KM_WORD_STARTED, 0);
    for (;;) {
        struct pollfd watched[] = {{.fd = children, .events = POLLIN}, {.fd = line, .events = POLLIN}};
        struct signalfd_siginfo signal;
        km_word word;
        if (poll(watched, KM_COUNT(watched), -1) < 0 && errno != EINTR)
            return km_fail_errno(err, "cannot wait");
        if (watched[0].revents != 0 && read(children, &signal, sizeof signal) > 0)
            reap(command, line);
        if (watched[1].revents == 0)
            continue;
        if (!km_line_hear(line, &word))
            return KM_OK;
        pass_on(command, word);
    }
}

static KM_RESULT serve(order *wanted, km_error *err) {
    if (getpid() != 1)
        return km_fail(err, KM_E_USAGE, KM_GUEST_ARGUMENT " is for keymoat's own use");
    sigset_t signals; /* gVisor doesn't shield process 1 from them, as Linux does */
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    KM_AUTO(km_fd_drop) int line = -1;
    KM_TRY(km_line_dial(&line, err));
    KM_TRY(take_order(line, wanted, err));
    KM_TRY(make_streams_blocking(err));
    KM_TRY(take_ids(wanted, err));
    if (chdir(wanted->folder) < 0)
        return km_fail_errno(err, "cannot enter the working directory %s", wanted->folder);

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    KM_AUTO(km_fd_drop) int children = signalfd(-1, &signals, SFD_CLOEXEC);
    if (children < 0)
        return km_fail_errno(err, "cannot receive signals");
    pid_t command = 0;
    KM_TRY(km_automount_fork(&command, err));
    if (command == 0)
        execute(wanted, line);
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    return attend(command, children, line, err);
}

_Noreturn void km_guest_run(void) {
    order wanted = {0};
    km_error err = {0};
    if (km_failed(serve(&wanted, &err)))
        km_say("the init under gVisor: %s", err.reason);
    _exit(KM_EXIT_NO_SANDBOX);
}
