/* Joins the sandbox's pty to the user's terminal.
 *
 * A run that has the terminal to itself holds it raw, and the pty does all editing and signalling. One that
 * may share it, as in a pipeline, leaves it alone until the command sets modes of its own. */
#pragma once

#include "base/status.h"
#include "sandbox/duty.h"
#include "sandbox/terminal/keyboard.h"
#include "sandbox/terminal/outer.h"
#include "sandbox/terminal/screen.h"

typedef struct {
    km_duty duty;
    km_outer outer;
    int master, slave; /* -1 without a pty, or after a hang-up */
    km_keyboard keyboard;
    km_screen screen;

    bool is_shared, is_started, is_foreground;
    struct termios first_modes; /* of the pty */
    pid_t first_group;          /* in its foreground */
    bool is_line_waiting;       /* on a terminal that is not held */
    km_deadline line_due;
} km_relay;

/* One that does nothing, but can be closed. */
km_relay km_relay_idle(void);
/* Takes over `master`, and gives the pty the size and modes of the user's terminal. */
KM_RESULT km_relay_open(km_relay *relay, int master, km_error *err);
/* Once the command is in the pty's foreground, so that no Ctrl-C is lost. */
void km_relay_start(km_relay *relay);
void km_relay_resize(km_relay *relay);
/* Hands the terminal back, with all output shown. It blocks, so the sandbox must be gone or halted. */
void km_relay_pause(km_relay *relay, bool is_hurried);
/* After any stop of the launcher: the shell may have changed modes, size and foreground. */
void km_relay_resume(km_relay *relay);
void km_relay_close(km_relay *relay);
