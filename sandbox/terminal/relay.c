#include "sandbox/terminal/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

/* No event tells of a silent change of the pty's modes, or of `fg` for a job that runs. */
enum { LOOK_AGAIN_MS = 50 };
enum { INPUT, OUTPUT, MASTER };

static bool edits_lines(int terminal) {
    struct termios modes;
    return tcgetattr(terminal, &modes) == 0 && (modes.c_lflag & ICANON) != 0;
}

static bool echoes(int terminal) {
    struct termios modes;
    return tcgetattr(terminal, &modes) == 0 && (modes.c_lflag & ECHO) != 0;
}

/* For keys that the user's terminal has echoed itself. */
static void pass_echoed_keys(km_relay *self, bool were_echoed) {
    size_t older = km_buffer_len(&self->keyboard.waiting);
    km_keyboard_read(&self->keyboard, self->outer.input);
    km_slice keys = km_slice_skip(km_buffer_slice(&self->keyboard.waiting), older);
    bool is_echoed_twice = were_echoed && echoes(self->master);
    for (size_t i = 0; is_echoed_twice && i < keys.len; i++) {
        if (keys.ptr[i] == '\n')
            km_buffer_add_text(&self->screen.echoed, "\r\n");
        else if ((cc_t)keys.ptr[i] != self->first_modes.c_cc[VEOF])
            km_buffer_add_byte(&self->screen.echoed, keys.ptr[i]);
    }
    km_keyboard_write(&self->keyboard, self->master);
    poll(&(struct pollfd){.fd = self->slave, .events = POLLIN}, 1, 0); /* makes the pty echo them now */
}

/* Lines that were typed ahead are read first: the switch to raw would turn their Ctrl-D into a NUL. */
static void take_over(km_relay *self, bool adds_returns) {
    bool were_echoed = echoes(self->outer.input);
    pass_echoed_keys(self, were_echoed);
    km_outer_hold(&self->outer, adds_returns);
    pass_echoed_keys(self, were_echoed);
    self->is_line_waiting = false;
}

/* Holds the user's terminal exactly while the sandbox needs it and may have it. */
static void follow(km_relay *self) {
    struct termios inner = {0};
    if (!self->is_started || tcgetattr(self->master, &inner) < 0)
        return;
    bool was_foreground = self->is_foreground;
    self->is_foreground = km_outer_is_foreground(&self->outer);
    if (self->is_foreground && !was_foreground)
        km_relay_resize(self);
    pid_t group = tcgetpgrp(self->master); /* 0 once init is gone */
    bool has_job_control = group > 0 && group != self->first_group;
    bool is_needed = !self->is_shared || has_job_control || !km_modes_eq(&inner, &self->first_modes);
    if (!is_needed || !self->is_foreground)
        km_outer_release(&self->outer);
    else if (self->outer.is_held)
        km_outer_hold(&self->outer, km_modes_add_returns(&inner));
    else
        take_over(self, km_modes_add_returns(&inner));
}

/* A read of no bytes fails only if another process is blocked in one. */
static bool has_reader(int slave) {
    char unused;
    return read(slave, &unused, 0) < 0 && errno == EAGAIN;
}

/* On a shared terminal, a line is the sandbox's only if no other program has come for it, and a pager hasn't
 * taken the keys. A command whose standard input is elsewhere must also be reading /dev/tty. */
static void offer_line(km_relay *self) {
    if (!self->is_line_waiting) {
        self->is_line_waiting = true;
        self->line_due = km_deadline_after(LOOK_AGAIN_MS);
    } else if (km_deadline_left_ms(self->line_due) == 0) {
        self->is_line_waiting = false;
        if (edits_lines(self->outer.input) && (isatty(STDIN_FILENO) || has_reader(self->slave)))
            pass_echoed_keys(self, echoes(self->outer.input));
    }
}

static void watch(km_duty *duty, km_wait *wait) {
    km_relay *self = KM_OWNER(duty, km_relay, duty);
    bool wants_keys = self->is_foreground && !self->is_line_waiting && km_keyboard_has_room(&self->keyboard);
    bool has_keys = km_buffer_len(&self->keyboard.waiting) > 0;
    bool has_output = km_buffer_len(&self->screen.waiting) > 0;
    km_wait_for(wait, self->outer.input, wants_keys ? POLLIN : 0);
    km_wait_for(wait, self->outer.output, has_output ? POLLOUT : 0);
    km_wait_for(wait, self->master, (short)((has_output ? 0 : POLLIN) | (has_keys ? POLLOUT : 0)));
    if (self->is_started && (self->is_shared || !self->outer.is_held))
        km_wait_until(wait, km_deadline_after(LOOK_AGAIN_MS));
}

static void advance(km_duty *duty, const struct pollfd *polled) {
    km_relay *self = KM_OWNER(duty, km_relay, duty);
    if (((polled[INPUT].revents | polled[OUTPUT].revents | polled[MASTER].revents) & POLLHUP) != 0)
        km_relay_close(self); /* which hangs up the pty too */
    if (self->master < 0)
        return;
    bool has_output = (polled[MASTER].revents & POLLIN) != 0 && km_screen_read(&self->screen, self->master);
    follow(self); /* before a prompt shows, so that its password is not echoed */
    if (has_output || polled[OUTPUT].revents != 0)
        km_screen_write(&self->screen, self->outer.output);

    bool has_input = polled[INPUT].revents != 0;
    if (!self->is_foreground)
        self->is_line_waiting = false;
    else if (self->outer.is_held && has_input)
        km_keyboard_read(&self->keyboard, self->outer.input);
    else if (has_input || self->is_line_waiting)
        offer_line(self);
    km_keyboard_write(&self->keyboard, self->master);
}

km_relay km_relay_idle(void) {
    return (km_relay){.duty = {.watch = watch, .advance = advance},
                      .outer = {.input = -1, .output = -1},
                      .master = -1,
                      .slave = -1};
}

static bool may_be_shared(void) {
    struct stat errors;
    return !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || fstat(STDERR_FILENO, &errors) < 0 ||
           S_ISFIFO(errors.st_mode) || S_ISSOCK(errors.st_mode);
}

/* While a line editor or a pager has the terminal, its modes are that program's and not the user's. */
static void copy_modes(km_relay *self) {
    struct termios modes;
    if (tcgetattr(self->outer.input, &modes) == 0 || tcgetattr(self->outer.output, &modes) == 0) {
        if ((modes.c_lflag & ICANON) == 0 && (self->is_shared || !km_outer_is_foreground(&self->outer))) {
            modes.c_lflag |= ICANON | ECHO | ECHOE | ECHOK | IEXTEN | ISIG;
            modes.c_iflag = (modes.c_iflag | ICRNL) & ~(tcflag_t)INLCR;
            modes.c_oflag |= OPOST | ONLCR;
        }
        tcsetattr(self->master, TCSANOW, &modes);
    }
    tcgetattr(self->master, &self->first_modes);
}

KM_RESULT km_relay_open(km_relay *relay, int master, km_error *err) {
    relay->master = master;
    relay->slave = ioctl(master, TIOCGPTPEER, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (relay->slave < 0)
        return km_fail_errno(err, "cannot open the sandbox's terminal");
    relay->outer = km_outer_open();
    relay->is_shared = may_be_shared();
    copy_modes(relay);
    km_relay_resize(relay);
    return KM_OK;
}

void km_relay_start(km_relay *relay) {
    relay->is_started = relay->master >= 0;
    relay->first_group = tcgetpgrp(relay->master);
    follow(relay);
}

/* The kernel signals the pty's foreground if this is a change. */
void km_relay_resize(km_relay *relay) {
    struct winsize size;
    if (ioctl(relay->outer.output, TIOCGWINSZ, &size) == 0 ||
        ioctl(relay->outer.input, TIOCGWINSZ, &size) == 0)
        ioctl(relay->master, TIOCSWINSZ, &size);
}

/* The answer to a query would be typed into the user's shell, and a query can choose much of its answer. */
static void discard_answers(km_relay *self) {
    if (!self->screen.has_query || !km_outer_is_foreground(&self->outer))
        return;
    self->screen.has_query = false;
    if (!self->outer.is_held && edits_lines(self->outer.input))
        km_outer_hold(&self->outer, true);
    if (self->outer.is_held)
        km_keyboard_discard(self->outer.input);
}

void km_relay_pause(km_relay *relay, bool is_hurried) {
    if (relay->master < 0)
        return;
    km_screen_flush(&relay->screen, relay->master, relay->outer.output, is_hurried);
    discard_answers(relay);
    km_outer_release(&relay->outer);
}

/* A needless moment in line mode would pass a key that is typed just then as a line ended by Ctrl-D. */
void km_relay_resume(km_relay *relay) {
    if (!km_outer_has_held_modes(&relay->outer))
        km_outer_release(&relay->outer);
    km_relay_resize(relay);
    follow(relay);
}

void km_relay_close(km_relay *relay) {
    relay->is_started = false;
    km_outer_close(&relay->outer);
    km_fd_drop(&relay->slave);
    km_fd_drop(&relay->master);
    km_buffer_drop(&relay->keyboard.waiting);
    km_screen_drop(&relay->screen);
}
