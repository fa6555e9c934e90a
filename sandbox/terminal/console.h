/* keymoat's own messages from the launch on. */
#pragma once

#include "base/macros.h"
#include "sandbox/duty.h"

/* Like km_say, but it never blocks: a sandbox can fill standard error, and must not halt the launcher. What
 * doesn't fit waits in a bounded backlog; messages beyond that are counted. */
void km_console_say(const char *format, ...) KM_PRINTF(1, 2);
/* Rings the bell of standard error's terminal, or else of the controlling one, if there is either. */
void km_console_ring(void);

/* Writes the backlog as room appears. Ask for it just before the command starts. */
km_duty *km_console_duty(void);
/* Tells whether the command's output has left the terminal's cursor within a line. */
void km_console_set_mid_line(bool is_mid_line);
/* A signal has asked keymoat to end. */
void km_console_hurry(void);
/* Once the sandbox is gone: writes the rest, as km_shared_flush does. So do later messages. */
void km_console_close(void);
