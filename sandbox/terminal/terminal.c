#include "sandbox/terminal/terminal.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/terminal/console.h"

static const int passed_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP};

struct km_terminal {
    km_duty duty;
    km_supervisor *supervisor;
    int signals;
    bool is_suspending; /* SIGTSTP has been passed on, and the command has not stopped yet */
};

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

void km_terminal_hold_signals(void) {
    sigset_t held = signals_to_pass();
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGCHLD);
    sigprocmask(SIG_BLOCK, &held, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL); /* if ignored, statuses are lost */
}

/* A terminal signals a whole process group; a process signals only the one that it names. */
static void on_signal(km_terminal *self) {
    struct signalfd_siginfo signal;
    if (read(self->signals, &signal, sizeof signal) != sizeof signal)
        return;
    self->is_suspending |= signal.ssi_signo == SIGTSTP;
    km_supervisor_tell_init(self->supervisor,
                            signal.ssi_code == SI_KERNEL ? KM_NOTE_SIGNAL_GROUP : KM_NOTE_SIGNAL_COMMAND,
                            (int)signal.ssi_signo);
}

/* Stops along with the command, so that the shell gets its terminal back, but only at the user's word. A
 * command that could stop the job could wake by a timer and read what is then typed for the shell. */
static void on_command_stopped(km_terminal *self) {
    if (!self->is_suspending) {
        if (tcgetpgrp(STDIN_FILENO) == getpgrp()) /* or it would hold the terminal, deaf to Ctrl-C */
            km_supervisor_tell_init(self->supervisor, KM_NOTE_SIGNAL_GROUP, SIGCONT);
        return;
    }
    self->is_suspending = false;
    sigset_t suspend;
    sigset_t held;
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    km_supervisor_tell_init(self->supervisor, KM_NOTE_SIGNAL_ALL, SIGSTOP);
    kill(getpid(), SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &suspend, &held); /* returns after `fg` */
    sigprocmask(SIG_SETMASK, &held, NULL);
    km_supervisor_tell_init(self->supervisor, KM_NOTE_SIGNAL_ALL, SIGCONT);
}

static void watch(km_duty *duty, km_wait *wait) {
    km_wait_for(wait, KM_OWNER(duty, km_terminal, duty)->signals, POLLIN);
}

static void advance(km_duty *duty, const struct pollfd *polled) {
    if (polled->revents != 0)
        on_signal(KM_OWNER(duty, km_terminal, duty));
}

KM_RESULT km_terminal_open(km_sandbox *sandbox, km_error *err) {
    km_terminal *terminal = sandbox->terminal = KM_NEW(km_terminal);
    sigset_t passed = signals_to_pass();
    *terminal = (km_terminal){.duty = {.watch = watch, .advance = advance},
                              .signals = signalfd(-1, &passed, SFD_NONBLOCK | SFD_CLOEXEC)};
    return terminal->signals < 0 ? km_fail_errno(err, "cannot receive signals") : KM_OK;
}

KM_RESULT km_terminal_enter(km_sandbox *sandbox, km_error *err) {
    (void)sandbox, (void)err;
    return KM_OK;
}

/* The command leads a process group in init's session. As a session's leader it could not be suspended. */
KM_RESULT km_terminal_give_to_command(const km_sandbox *sandbox, km_error *err) {
    (void)sandbox;
    return setpgid(0, 0) < 0 ? km_fail_errno(err, "cannot start a process group") : KM_OK;
}

KM_RESULT km_terminal_attend(km_supervisor *supervisor, km_error *err) {
    (void)err;
    supervisor->sandbox->terminal->supervisor = supervisor;
    km_supervisor_add(supervisor, &supervisor->sandbox->terminal->duty);
    km_supervisor_add(supervisor, km_console_duty());
    return KM_OK;
}

void km_terminal_hear(km_terminal *terminal, const km_note *note) {
    if (note->kind == KM_NOTE_STOPPED)
        on_command_stopped(terminal);
}

void km_terminal_close(km_terminal *terminal) {
    if (terminal != NULL)
        km_fd_drop(&terminal->signals);
    free(terminal);
    km_console_close(false);
}
