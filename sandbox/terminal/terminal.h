/* The sandbox's terminal and job control: what passes between the user and the command. */
#pragma once

#include "sandbox/supervisor.h"

typedef struct km_terminal km_terminal;

/* From now on, and across exec, signals wait for the command instead of ending the launcher. */
void km_terminal_hold_signals(void);
/* Sets `sandbox->terminal`, before init is forked. */
KM_RESULT km_terminal_open(km_sandbox *sandbox, km_error *err);
/* A step of init in the new root. It may set KM_HANDLE_TERMINAL. */
KM_RESULT km_terminal_enter(km_sandbox *sandbox, km_error *err);
/* In the command's process, just before its exec. */
KM_RESULT km_terminal_give_to_command(const km_sandbox *sandbox, km_error *err);

KM_RESULT km_terminal_attend(km_supervisor *supervisor, km_error *err);
/* For init's notes about job control. */
void km_terminal_hear(km_terminal *terminal, const km_note *note);
/* Once no process is left: shows the last output, and leaves the user's terminal as it was. Also for NULL.
 * If Ctrl-C killed the command, the launcher's exit with 130 becomes a death by SIGINT. */
void km_terminal_close(km_terminal *terminal);
