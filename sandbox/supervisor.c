#include "sandbox/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "sandbox/channel.h"

enum { SIGNAL_STATUS_BASE = 128 };

static const int passed_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP};

typedef struct {
    int channel, signals;
    km_proxy_link *proxy;
    km_publisher *publisher;
    bool is_suspending; /* SIGTSTP has been passed on, and the command has not stopped yet */
    bool has_exited;
} supervisor;

/* One that the caller ignores, as nohup does SIGHUP, stays ignored. */
static sigset_t signals_to_pass(void) {
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < KM_COUNT(passed_signals); i++) {
        struct sigaction action;
        if (sigaction(passed_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, passed_signals[i]);
    }
    return signals;
}

void km_supervisor_hold_signals(void) {
    sigset_t held = signals_to_pass();
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGCHLD);
    sigprocmask(SIG_BLOCK, &held, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL); /* if ignored, statuses are lost */
}

/* If init is gone, the channel's end is seen next. */
static void tell_init(const supervisor *self, km_note_kind kind, int value) {
    km_note_send(self->channel, &(km_note){.kind = kind, .value = value}, NULL);
}

/* A terminal signals a whole process group; a process signals only the one that it names. */
static void on_signal(supervisor *self) {
    struct signalfd_siginfo signal;
    if (read(self->signals, &signal, sizeof signal) != sizeof signal)
        return;
    self->is_suspending |= signal.ssi_signo == SIGTSTP;
    tell_init(self, signal.ssi_code == SI_KERNEL ? KM_NOTE_SIGNAL_GROUP : KM_NOTE_SIGNAL_COMMAND,
              (int)signal.ssi_signo);
}

/* Stops along with the command, so that the shell gets its terminal back, but only at the user's word. A
 * command that could stop the job could wake by a timer and read what is then typed for the shell. */
static void on_command_stopped(supervisor *self) {
    if (!self->is_suspending) {
        if (tcgetpgrp(STDIN_FILENO) == getpgrp()) /* or it would hold the terminal, deaf to Ctrl-C */
            tell_init(self, KM_NOTE_SIGNAL_GROUP, SIGCONT);
        return;
    }
    self->is_suspending = false;
    sigset_t suspend;
    sigset_t held;
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    tell_init(self, KM_NOTE_SIGNAL_ALL, SIGSTOP);
    kill(getpid(), SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &suspend, &held); /* returns after `fg` */
    sigprocmask(SIG_SETMASK, &held, NULL);
    tell_init(self, KM_NOTE_SIGNAL_ALL, SIGCONT);
}

static km_outcome outcome_of(int wait_status) {
    if (WIFSIGNALED(wait_status))
        return (km_outcome){SIGNAL_STATUS_BASE + WTERMSIG(wait_status), "signal"};
    return (km_outcome){WEXITSTATUS(wait_status), "exit"};
}

static KM_RESULT on_note(supervisor *self, km_outcome *outcome, km_error *err) {
    km_note note;
    KM_AUTO(km_fds_drop) km_fds sockets = {0};
    if (!km_note_receive(self->channel, &note, &sockets))
        return km_fail(err, KM_E_SYSTEM, "the sandbox's init was killed");
    if (note.kind == KM_NOTE_SOCKETS) {
        km_publisher_give_sockets(self->publisher, &sockets);
    } else if (note.kind == KM_NOTE_STOPPED) {
        on_command_stopped(self);
    } else if (note.kind == KM_NOTE_EXITED) {
        self->has_exited = true;
        *outcome = outcome_of(note.value);
    } else {
        *outcome = KM_OUTCOME_FAILURE(note.value);
        return km_fail(err, KM_E_SYSTEM, "%s", note.error.reason);
    }
    return KM_OK;
}

static KM_RESULT hear_proxy(km_proxy_link *proxy, km_error *err) {
    km_status status = km_proxy_hear(proxy, err);
    if (km_failed(status))
        km_error_prefix(err, "killed the sandbox");
    return status;
}

static KM_RESULT take_turn(supervisor *self, km_outcome *outcome, km_error *err) {
    enum { PROXY, SIGNALS, INIT, PUBLISHER };
    if (km_publisher_needs_sockets(self->publisher))
        tell_init(self, KM_NOTE_NEED_SOCKETS, 0);
    struct pollfd watched[PUBLISHER + KM_PUBLISHER_WATCHES] = {
        [PROXY] = {.fd = self->proxy->socket, .events = POLLIN},
        [SIGNALS] = {.fd = self->signals, .events = POLLIN},
        [INIT] = {.fd = self->channel, .events = POLLIN}};
    size_t count = PUBLISHER + km_publisher_watch(self->publisher, watched + PUBLISHER);
    if (poll(watched, count, -1) < 0 && errno != EINTR)
        return km_fail_errno(err, "cannot wait");
    if (watched[PROXY].revents != 0)
        KM_TRY(hear_proxy(self->proxy, err));
    if (watched[SIGNALS].revents != 0)
        on_signal(self);
    km_publisher_advance(self->publisher, watched + PUBLISHER);
    return watched[INIT].revents != 0 ? on_note(self, outcome, err) : KM_OK;
}

KM_RESULT km_supervise(int channel, km_proxy_link *proxy, km_publisher *publisher, km_outcome *outcome,
                       km_error *err) {
    sigset_t passed = signals_to_pass();
    KM_AUTO(km_fd_drop) int signals = signalfd(-1, &passed, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signals < 0)
        return km_fail_errno(err, "cannot receive signals");
    supervisor self = {.channel = channel, .signals = signals, .proxy = proxy, .publisher = publisher};
    KM_TRY(hear_proxy(proxy, err));
    if (proxy->end_reason == NULL)
        tell_init(&self, KM_NOTE_PROCEED, 0);
    while (!self.has_exited && proxy->end_reason == NULL)
        KM_TRY(take_turn(&self, outcome, err));
    if (self.has_exited)
        km_publisher_drain(publisher);
    return KM_OK;
}
