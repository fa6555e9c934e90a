/* Lets a command return while a child of it works on.
 *
 * The child's own helpers must inherit none of the command's pipes, or a reader such as $(...) would wait for
 * them. So it starts without any, and borrows standard output and error only while it has something to say.
 */
#pragma once

#include "base/status.h"

/* In the child `*waiter` is set, a socket to the command. In the command it stays -1, and `*status` is the
 * one to exit with. */
KM_RESULT km_detach_fork(int *waiter, int *status, km_error *err);
/* These do nothing if `waiter` is -1. */
void km_detach_borrow_streams(int waiter);
/* Leaves the session and the streams, but for an error stream that is a file or a terminal. The command then
 * exits with 0. Closes `*waiter`. */
void km_detach_complete(int *waiter);
