#include "sandbox/terminal/outer.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

static km_outer *volatile held;
static struct sigaction actions_before[NSIG];

bool km_is_terminal(int fd) {
    return isatty(fd) || errno == EIO;
}

bool km_modes_eq(const struct termios *a, const struct termios *b) {
    return a->c_iflag == b->c_iflag && a->c_oflag == b->c_oflag && a->c_lflag == b->c_lflag &&
           memcmp(a->c_cc, b->c_cc, sizeof a->c_cc) == 0;
}

bool km_modes_add_returns(const struct termios *modes) {
    return (modes->c_oflag & (OPOST | ONLCR)) == (OPOST | ONLCR);
}

/* The controlling terminal is opened afresh: then it works both ways, and its flags are keymoat's own. */
static int open_first(int first, int second, int third, int unfit_access) {
    const int choices[] = {first, second, third};
    for (size_t i = 0; i < KM_COUNT(choices); i++) {
        int fd = choices[i];
        if (!km_is_terminal(fd))
            continue;
        int own = tcgetsid(fd) == getsid(0) ? open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
        if (own >= 0)
            return own;
        if ((fcntl(fd, F_GETFL) & O_ACCMODE) != unfit_access)
            return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    }
    return -1;
}

km_outer km_outer_open(void) {
    return (km_outer){.input = open_first(STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, O_WRONLY),
                      .output = open_first(STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO, O_RDONLY)};
}

bool km_outer_is_foreground(const km_outer *outer) {
    pid_t group = tcgetpgrp(outer->input);
    return group < 0 ? errno == ENOTTY : group == getpgrp();
}

/* Whoever had the signal before gets it next, be that the kernel or a sanitizer. */
static void on_fatal_signal(int number) {
    if (held != NULL)
        km_outer_release(held);
    sigaction(number, &actions_before[number], NULL);
    raise(number);
}

static bool is_harmless(int number) {
    return number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH;
}

/* Those that the launcher has blocked are dealt with elsewhere. */
static void catch_fatal_signals(void) {
    static bool are_caught;
    if (are_caught)
        return;
    are_caught = true;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++)
        if (!is_harmless(number) && sigismember(&blocked, number) == 0 &&
            sigaction(number, NULL, &actions_before[number]) == 0 &&
            actions_before[number].sa_handler != SIG_IGN)
            sigaction(number, &(struct sigaction){.sa_handler = on_fatal_signal}, NULL);
}

static struct termios raw_form_of(struct termios modes, bool adds_returns) {
    modes.c_iflag &= ~(tcflag_t)(BRKINT | ICRNL | IGNCR | INLCR | ISTRIP | IUCLC | IXON | PARMRK);
    modes.c_lflag &= ~(tcflag_t)(ECHO | ECHONL | ICANON | IEXTEN | ISIG);
    if (!adds_returns)
        modes.c_oflag &= ~(tcflag_t)OPOST;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    return modes;
}

/* TCSANOW neither waits for output nor drops what was typed ahead. */
void km_outer_hold(km_outer *outer, bool adds_returns) {
    if (!outer->is_held && tcgetattr(outer->input, &outer->users_modes) < 0)
        return;
    struct termios raw = raw_form_of(outer->users_modes, adds_returns);
    if (outer->is_held && km_modes_eq(&raw, &outer->held_modes))
        return;
    catch_fatal_signals();
    outer->held_modes = raw;
    outer->is_held = true;
    held = outer;
    tcsetattr(outer->input, TCSANOW, &raw);
}

bool km_outer_has_held_modes(const km_outer *outer) {
    struct termios now = {0};
    return outer->is_held && tcgetattr(outer->input, &now) == 0 && km_modes_eq(&now, &outer->held_modes);
}

void km_outer_release(km_outer *outer) {
    if (km_outer_has_held_modes(outer))
        tcsetattr(outer->input, TCSANOW, &outer->users_modes);
    outer->is_held = false;
    held = NULL;
}

void km_outer_close(km_outer *outer) {
    km_outer_release(outer);
    km_fd_drop(&outer->input);
    km_fd_drop(&outer->output);
}
