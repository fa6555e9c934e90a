#include "sandbox/reaper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox/channel.h"
#include "sandbox/command.h"
#include "sandbox/gvisor/deputy.h"
#include "sandbox/gvisor/gvisor.h"
#include "sandbox/network/network.h"
#include "sandbox/terminal/standstill.h"

enum { MAX_REAPED_AT_ONCE = 64 };

_Noreturn void km_reaper_abort(int channel, int status, const km_error *err) {
    km_note_send(channel, &(km_note){.kind = KM_NOTE_FAILED, .value = status, .error = *err}, NULL);
    _exit(status);
}

static _Noreturn void abort_with_errno(int channel, const char *action) {
    km_error err = {0};
    km_error_set_errno(&err, "the sandbox's init cannot %s", action);
    km_reaper_abort(channel, KM_EXIT_NO_SANDBOX, &err);
}

static _Noreturn void abort_restless(int channel) {
    km_error err = {0};
    km_error_set(&err, KM_E_CAP_REACHED, "killed the sandbox: it kept running while the job was suspended");
    km_reaper_abort(channel, KM_EXIT_CAPPED, &err);
}

/* A stop during a standstill is init's own doing. The launcher would answer it after `fg` with a second
 * SIGCONT, which can cancel the next Ctrl-Z. */
static void report(int status, int channel, const km_standstill *standstill) {
    if (!WIFSTOPPED(status)) {
        km_note_send(channel, &(km_note){.kind = KM_NOTE_EXITED, .value = status}, NULL);
        _exit(0);
    }
    if (!standstill->is_on)
        km_note_offer(channel, &(km_note){.kind = KM_NOTE_STOPPED});
}

/* A flood of children must not keep init from its other work, so it goes on in a later turn. */
static void reap(pid_t command, int channel, const km_standstill *standstill) {
    for (int i = 0; i < MAX_REAPED_AT_ONCE; i++) {
        int status = 0;
        pid_t child = waitpid(-1, &status, WNOHANG | WUNTRACED);
        if (child <= 0)
            return;
        if (child == command)
            report(status, channel, standstill);
    }
    kill(getpid(), SIGCHLD);
}

/* The launcher waits for an answer, so it gets an empty one if the descriptors can't be sent. */
static void send_sockets(int channel) {
    KM_AUTO(km_fds_drop) km_fds sockets = {0};
    km_network_blank_sockets(&sockets);
    km_note note = {.kind = KM_NOTE_SOCKETS};
    if (!km_note_send(channel, &note, &sockets))
        km_note_send(channel, &note, NULL);
}

static void obey(const km_sandbox *sandbox, pid_t command, km_standstill *standstill) {
    int channel = sandbox->channel;
    km_note note;
    if (!km_note_receive(channel, &note, NULL))
        _exit(KM_EXIT_NO_SANDBOX);
    if (note.kind == KM_NOTE_NEED_SOCKETS)
        send_sockets(channel);
    else if (note.kind == KM_NOTE_HALT)
        km_standstill_begin(standstill);
    else if (note.kind == KM_NOTE_RESUME)
        km_standstill_end(standstill);
    else if (note.kind == KM_NOTE_SIGNAL_GROUP && km_uses_gvisor(sandbox->plan))
        km_deputy_signal_group(command, note.value);
    else if (note.kind != KM_NOTE_SIGNAL_GROUP || kill(-command, note.value) < 0)
        kill(command, note.value);
}

_Noreturn void km_reaper_run(const km_sandbox *sandbox) {
    int channel = sandbox->channel;
    sigset_t child_changed;
    sigemptyset(&child_changed);
    sigaddset(&child_changed, SIGCHLD); /* blocked since the launcher */
    int children = signalfd(-1, &child_changed, SFD_CLOEXEC);
    pid_t command = children < 0 ? -1 : fork();
    if (command < 0)
        abort_with_errno(channel, "start the command");
    if (command == 0)
        km_command_execute(sandbox);

    km_standstill standstill = {0};
    for (;;) {
        struct pollfd watched[] = {{.fd = children, .events = POLLIN}, {.fd = channel, .events = POLLIN}};
        struct signalfd_siginfo signal;
        if (poll(watched, KM_COUNT(watched), km_standstill_timeout_ms(&standstill)) < 0 && errno != EINTR)
            abort_with_errno(channel, "wait");
        if (watched[0].revents != 0 && read(children, &signal, sizeof signal) > 0)
            reap(command, channel, &standstill);
        if (watched[1].revents != 0)
            obey(sandbox, command, &standstill);
        if (!km_standstill_holds(&standstill))
            abort_restless(channel);
    }
}
