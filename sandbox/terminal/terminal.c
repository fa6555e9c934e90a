#include "sandbox/terminal/terminal.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "sandbox/caps/limits.h"
#include "sandbox/monitor/monitor.h"
#include "sandbox/terminal/console.h"
#include "sandbox/terminal/relay.h"
#include "sandbox/terminal/shared_io.h"

enum { SIGNAL_STATUS_BASE = 128 };

static const int heard_signals[] = {SIGINT,   SIGTERM, SIGHUP,  SIGQUIT, SIGUSR1, SIGUSR2,
                                    SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT};

struct km_terminal {
    km_duty duty;
    km_supervisor *supervisor;
    km_relay relay;
    int signals;
    bool is_suspending;   /* SIGTSTP has been passed on, and the command has not stopped yet */
    bool is_asked_to_end; /* by a signal */
    bool was_interrupted; /* by the terminal's own SIGINT */
};

/* One that the caller ignores, as nohup does SIGHUP, stays ignored. */
static sigset_t signals_to_hear(void) {
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < KM_COUNT(heard_signals); i++) {
        struct sigaction action;
        if (sigaction(heard_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, heard_signals[i]);
    }
    return signals;
}

void km_terminal_hold_signals(void) {
    sigset_t held = signals_to_hear();
    sigaddset(&held, SIGPIPE);
    sigaddset(&held, SIGXFSZ); /* the sandbox can move the offset of standard error */
    sigaddset(&held, SIGCHLD);
    sigprocmask(SIG_BLOCK, &held, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL); /* if ignored, statuses are lost */
}

/* Lets a blocked signal have its usual effect on the launcher, or with a `target` of 0 on its whole job. */
static void suffer(pid_t target, int number) {
    sigset_t only;
    sigset_t held;
    sigemptyset(&only);
    sigaddset(&only, number);
    kill(target, number);
    sigprocmask(SIG_UNBLOCK, &only, &held);
    sigprocmask(SIG_SETMASK, &held, NULL);
}

static void pass_on(const km_terminal *self, km_note_kind kind, int number) {
    km_note_offer(self->supervisor->sandbox->channel, &(km_note){.kind = kind, .value = number});
}

/* Returns after `fg` or `bg`. A stopped launcher enforces no cap, so the sandbox stands still meanwhile. */
static void suspend(km_terminal *self, pid_t target, int number) {
    if (km_monitor_is_frozen(self->supervisor)) /* or `fg` would thaw it */
        return;
    km_limits *limits = self->supervisor->sandbox->limits;
    bool has_freezer = km_limits_freeze(limits);
    if (!has_freezer)
        km_supervisor_tell_init(self->supervisor, KM_NOTE_HALT, 0);
    km_relay_pause(&self->relay, false);
    suffer(target, number);
    km_relay_resume(&self->relay);
    if (has_freezer) {
        km_limits_thaw(limits);
        pass_on(self, KM_NOTE_SIGNAL_GROUP, SIGCONT);
    } else {
        km_supervisor_tell_init(self->supervisor, KM_NOTE_RESUME, 0);
    }
    self->is_suspending = false;
    self->relay.keyboard.recent_until = (km_deadline){0};
}

/* The job stops only at the user's word: a signal, or a key just before. Otherwise a command could stop the
 * script that runs it, or have keys that are meant for it land in the shell. */
static void on_command_stopped(km_terminal *self) {
    const km_relay *relay = &self->relay;
    if (self->is_suspending)
        suspend(self, getpid(), SIGTSTP);
    else if (relay->outer.is_held && km_deadline_left_ms(relay->keyboard.recent_until) > 0)
        suspend(self, 0, SIGTSTP);
    else if (relay->master >= 0) /* or it would hold the terminal, deaf to Ctrl-C */
        pass_on(self, KM_NOTE_SIGNAL_GROUP, SIGCONT);
}

/* A terminal signals a whole process group; a process signals only the one that it names. */
static void on_signal(km_terminal *self, const struct signalfd_siginfo *signal) {
    int number = (int)signal->ssi_signo;
    bool is_from_terminal = signal->ssi_code == SI_KERNEL;
    self->is_asked_to_end |= km_signal_asks_to_end(number);
    if (number == SIGCONT)
        km_relay_resume(&self->relay);
    if (km_monitor_take_signal(self->supervisor, number, (pid_t)signal->ssi_pid) || number == SIGCONT)
        return;
    self->was_interrupted |= number == SIGINT && is_from_terminal;
    self->is_suspending |= number == SIGTSTP;
    if (number == SIGWINCH && is_from_terminal && self->relay.master >= 0)
        km_relay_resize(&self->relay);
    else if (number == SIGTTIN || number == SIGTTOU) /* another process of the job wants the terminal */
        suspend(self, getpid(), number);
    else
        pass_on(self, is_from_terminal ? KM_NOTE_SIGNAL_GROUP : KM_NOTE_SIGNAL_COMMAND, number);
}

static void watch(km_duty *duty, km_wait *wait) {
    km_terminal *self = KM_OWNER(duty, km_terminal, duty);
    self->relay.keyboard.drops_keys = km_monitor_is_frozen(self->supervisor);
    km_wait_for(wait, self->signals, POLLIN);
}

static void advance(km_duty *duty, const struct pollfd *polled) {
    km_terminal *self = KM_OWNER(duty, km_terminal, duty);
    struct signalfd_siginfo signal;
    if (polled->revents != 0 && read(self->signals, &signal, sizeof signal) == sizeof signal)
        on_signal(self, &signal);
    if (self->relay.keyboard.has_fresh_interrupt)
        km_monitor_take_signal(self->supervisor, SIGINT, 0);
    self->relay.keyboard.has_fresh_interrupt = false;
}

KM_RESULT km_terminal_open(km_sandbox *sandbox, km_error *err) {
    km_terminal *terminal = sandbox->terminal = KM_NEW(km_terminal);
    sigset_t heard = signals_to_hear();
    *terminal = (km_terminal){.duty = {.watch = watch, .advance = advance},
                              .relay = km_relay_idle(),
                              .signals = signalfd(-1, &heard, SFD_NONBLOCK | SFD_CLOEXEC)};
    return terminal->signals < 0 ? km_fail_errno(err, "cannot receive signals") : KM_OK;
}

KM_RESULT km_terminal_attend(km_supervisor *supervisor, km_error *err) {
    km_terminal *terminal = supervisor->sandbox->terminal;
    terminal->supervisor = supervisor;
    km_supervisor_add(supervisor, km_console_duty());
    km_supervisor_add(supervisor, &terminal->duty);
    int master = km_fd_take(&supervisor->sandbox->handles[KM_HANDLE_TERMINAL]);
    if (master < 0)
        return KM_OK;
    km_supervisor_add(supervisor, &terminal->relay.duty); /* ahead of the duty that looks at its keys */
    return km_relay_open(&terminal->relay, master, err);
}

void km_terminal_hear(km_terminal *terminal, const km_note *note) {
    if (note->kind == KM_NOTE_HAS_TERMINAL)
        km_relay_start(&terminal->relay);
    else if (note->kind == KM_NOTE_STOPPED && !terminal->supervisor->is_over)
        on_command_stopped(terminal);
}

/* A shell leaves its loop only if it got SIGINT too and its child died of it; status 130 is not enough. */
static void on_exit_interrupted(int status, void *target) {
    if (status == SIGNAL_STATUS_BASE + SIGINT)
        suffer(*(pid_t *)target, SIGINT);
}

/* If Ctrl-C came as a key, the rest of the job has not had its signal yet. */
static void pass_interruption_on(const km_terminal *self) {
    static pid_t target;
    target = self->was_interrupted ? getpid() : 0;
    bool was_typed = self->relay.keyboard.has_interrupted;
    bool has_shell =
        getsid(0) != getpid(); /* a harness that gave keymoat the terminal wants the plain status */
    if (has_shell && (was_typed || self->was_interrupted) &&
        strcmp(self->supervisor->outcome.cause, "signal") == 0)
        on_exit(on_exit_interrupted, &target);
}

void km_terminal_close(km_terminal *terminal) {
    if (terminal == NULL)
        return;
    km_relay_pause(&terminal->relay, terminal->is_asked_to_end);
    pass_interruption_on(terminal);
    km_relay_close(&terminal->relay);
    if (terminal->is_asked_to_end)
        km_console_hurry();
    km_fd_drop(&terminal->signals);
    free(terminal);
}
