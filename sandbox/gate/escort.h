/* Traces a thread through one exec, so that it stops before the new program's first instruction. If the
 * launcher dies meanwhile, so does the thread. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* All zeroes traces nobody. */
typedef struct {
    pid_t traced;  /* or 0 */
    pid_t process; /* an exec gives the thread this number */
} km_escort;

/* For a thread that waits in its call. Escort only one thread of a process at a time: an exec waits for the
 * others to be reaped, and until then a second seize would block. */
bool km_escort_begin(km_escort *escort, pid_t thread, pid_t process);
/* After SIGCHLD. True once, when the program is loaded. If the exec failed or the thread died, it is no
 * longer traced. */
bool km_escort_has_arrived(km_escort *escort);
/* Lets the program run. */
void km_escort_release(km_escort *escort);
/* The thread stays traced until its death is seen. */
void km_escort_kill(const km_escort *escort);
/* Kills and reaps it: a PID namespace can't end while a tracer owes one of its threads a wait. */
void km_escort_drop(km_escort *escort);
